"""Writes a library's registry as cards. Run as a module, with LIBRARY and FILE."""

import json
import sys
from pathlib import Path

from effrob.models.cards import Card, clip_card, timm_card
from effrob.spec.files import write_text


def registry(library: str) -> dict[str, dict[str, Card]]:
    """Cards by architecture and tag. The tag "" is the architecture's own card."""
    return _timm_registry() if library == "timm" else _clip_registry()


def write_catalogue(library: str, path: Path) -> None:
    entries = {
        name: {tag: card.model_dump(exclude_defaults=True) for tag, card in cards.items()}
        for name, cards in registry(library).items()
    }
    write_text(path, json.dumps(entries))


def _timm_registry() -> dict[str, dict[str, Card]]:
    from timm.models._registry import get_pretrained_cfg, list_models, list_pretrained

    cards: dict[str, dict[str, Card]] = {}
    for name in (*list_models(), *list_pretrained()):
        architecture, _, tag = name.partition(".")
        config = get_pretrained_cfg(name)
        cards.setdefault(architecture, {})[tag] = timm_card(vars(config) if config else {})
    return cards


def _clip_registry() -> dict[str, dict[str, Card]]:
    import open_clip

    cards: dict[str, dict[str, Card]] = {}
    for name in open_clip.list_models():
        config, tags = (
            open_clip.get_model_config(name),
            open_clip.list_pretrained_tags_by_model(name),
        )
        cards[name] = {"": clip_card(config, {})}
        for tag in tags:
            entry = open_clip.get_pretrained_cfg(name, tag)
            # ViT-B-16-plus-240's laion400m_e32 names e31's repository, but has its own URL.
            hub_tag = entry.get("hf_hub", "").rstrip("/").rpartition(".")[2]
            if hub_tag != tag and hub_tag in tags and entry.get("url"):
                entry = entry | {"hf_hub": ""}
            cards[name][tag] = clip_card(config, entry)
    return cards


if __name__ == "__main__":
    write_catalogue(sys.argv[1], Path(sys.argv[2]))
