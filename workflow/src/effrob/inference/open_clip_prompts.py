"""Encoding open_clip's prompts, with no work spent on padding or on a prefix that prompts share.

In a causal tower a token sees only what precedes it. So the padding after the pooled token changes
nothing, and "a photo of a" is the same for every class. Such prompts are packed into rows that
hold each shared prefix once, with a mask that lets a token see just its own prompt.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from open_clip import CLIP, CustomTextCLIP
from open_clip.transformer import TextTransformer

ROW_TOKENS = 128
BATCH_TOKENS = {"cpu": 2048, "cuda": 16384}


@dataclass
class _Row:
    """A tree of tokens, in which each prompt is the path to one node."""

    tokens: list[int] = field(default_factory=list)
    paths: list[list[int]] = field(default_factory=list)
    """For each node, the nodes from its prompt's start to itself."""
    ends: dict[int, int] = field(default_factory=dict)
    """For each prompt, its pooled node."""


def encode(tower: Any, tokens: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Equal to `tower.encode_text(tokens)`, within rounding."""
    budget = BATCH_TOKENS.get(device.type, BATCH_TOKENS["cpu"])
    if (ends := _pooled_positions(tower, tokens)) is None:
        batches = tokens.split(max(1, budget // tokens.shape[1]))
        return torch.cat([tower.encode_text(part.to(device), normalize=False) for part in batches])
    prompts = [row[: end + 1] for row, end in zip(tokens.tolist(), ends.tolist(), strict=True)]
    rows = list(_packed(prompts))
    text, step = getattr(tower, "text", tower), budget // ROW_TOKENS
    features = [_encode_rows(text, rows[i : i + step], device) for i in range(0, len(rows), step)]
    order = torch.tensor([prompt for row in rows for prompt in row.ends], device=device)
    return torch.cat(features)[order.argsort()]


def _pooled_positions(tower: Any, tokens: torch.Tensor) -> torch.Tensor | None:
    """Where each prompt is read out, if nothing after that token can affect it."""
    if type(tower) is CLIP:
        text, pool, end_token = tower, tower.text_pool_type, tower.text_eos_id
    elif type(tower) is CustomTextCLIP and type(tower.text) is TextTransformer:
        text, pool, end_token = tower.text, tower.text.pool_type, tower.text.eos_id
    else:
        return None
    if text.attn_mask is None or getattr(text, "cls_emb", None) is not None:
        return None
    if pool == "argmax":
        return tokens.argmax(dim=-1)
    return (tokens == end_token).int().argmax(dim=-1) if pool == "eos" else None


def _packed(prompts: list[list[int]]) -> Iterator[_Row]:
    """Pack the prompts into rows. Sorting puts those with a common prefix side by side."""
    row = _Row()
    previous: list[int] = []
    path: list[int] = []
    for index in sorted(range(len(prompts)), key=prompts.__getitem__):
        prompt = prompts[index]
        differing = (i for i, (a, b) in enumerate(zip(prompt, previous, strict=False)) if a != b)
        shared = next(differing, min(len(prompt), len(previous)))
        if row.tokens and len(row.tokens) + len(prompt) - shared > ROW_TOKENS:
            yield row
            row, shared = _Row(), 0
        path = path[:shared]
        for token in prompt[shared:]:
            path = [*path, len(row.tokens)]
            row.tokens.append(token)
            row.paths.append(path)
        row.ends[index], previous = path[-1], prompt
    yield row


def _encode_rows(text: Any, rows: list[_Row], device: torch.device) -> torch.Tensor:
    width = max(len(row.tokens) for row in rows)
    tokens = torch.zeros(len(rows), width, dtype=torch.long)
    positions = torch.zeros_like(tokens)
    mask = torch.full((len(rows), 1, width, width), -torch.inf)
    mask.diagonal(dim1=2, dim2=3).zero_()
    for i, row in enumerate(rows):
        tokens[i, : len(row.tokens)] = torch.tensor(row.tokens)
        positions[i, : len(row.paths)] = torch.tensor([len(path) - 1 for path in row.paths])
        seeing = [path[-1] for path in row.paths for _ in path]
        mask[i, 0, seeing, [node for path in row.paths for node in path]] = 0
    states = text.token_embedding(tokens.to(device))
    states = states + text.positional_embedding[positions.to(device)]
    states = text.transformer(states, attn_mask=mask.to(device))
    ends = [i * width + node for i, row in enumerate(rows) for node in row.ends.values()]
    pooled: torch.Tensor = text.ln_final(states.flatten(0, 1)[ends])
    if isinstance(text.text_projection, torch.nn.Linear):
        pooled = text.text_projection(pooled)
    elif text.text_projection is not None:
        pooled = pooled @ text.text_projection
    return pooled
