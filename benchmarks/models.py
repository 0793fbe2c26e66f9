"""The time to plan many models, and the tokens that encoding ImageNet's prompts takes.

python benchmarks/models.py [--models 1000] [--classes 1000]
"""

import argparse
import tempfile
import time
from pathlib import Path

from effrob.data.class_spaces import resolve_classes
from effrob.data.imagenet import clip_names
from effrob.data.prompts import fill, resolve_prompts
from effrob.models.pairing import pair_problems, prompt_digest
from effrob.models.resolve import resolve_models
from effrob.spec.errors import Problems
from effrob.spec.files import FileMemo
from effrob.spec.models import ModelSpec
from effrob.spec.testsets import TestSet, TestSetSpec


def plan(specs, testsets, folder):
    memo, problems = FileMemo(folder / "memo.json"), Problems()
    models = resolve_models(specs, folder, memo, problems)
    problems.raise_any()
    memo.save()
    for model in models:
        for testset in testsets:
            prompt_digest(model, testset)
            pair_problems(model, testset)
    return len(models)


def planning(count, folder):
    specs = {"clip": ModelSpec(open_clip="ViT-B-*"), "timm": ModelSpec(timm="res*_in1k")}
    for i in range(count - plan(specs, [], folder)):
        (path := folder / f"{i}.pt").write_text(str(i))
        specs[str(i)] = ModelSpec(timm="resnet18", checkpoint=path, classes="imagenet-1k")
    plan(specs, [], folder)
    testsets = [
        TestSet(
            spec=TestSetSpec(path=folder),
            index=folder,
            images={"content": str(i)},
            digest=str(i),
            classes=resolve_classes("imagenet-1k"),
            counts=(),
            prompts=resolve_prompts(None),
        )
        for i in range(10)
    ]
    start = time.process_time()
    planned = plan(specs, testsets, folder)
    print(
        f"{planned:,} models × 10 test sets, replanned: {time.process_time() - start:.2f} s of CPU"
    )


def prompt_tokens(classes):
    import open_clip
    import torch

    from effrob.inference.open_clip_prompts import encode

    text = {"width": 8, "heads": 1, "layers": 1}
    vision = {"width": 64, "layers": 1, "image_size": 16}
    tower, tokenizer = open_clip.CLIP(8, vision, text).eval(), open_clip.SimpleTokenizer()
    seen = []
    tower.transformer.register_forward_pre_hook(lambda _, x: seen.append(x[0].shape[:2].numel()))
    words, templates = list(clip_names().values())[:classes], resolve_prompts(None)
    unpadded = 0
    for template in templates:
        tokens = tokenizer([fill(template, word) for word in words])
        unpadded += int((tokens.argmax(dim=-1) + 1).sum())
        with torch.no_grad():
            encode(tower, tokens, torch.device("cpu"))
    prompts = len(words) * len(templates)
    print(
        f"Tokens per prompt, over {prompts:,} prompts: {tokenizer.context_length} padded, "
        f"{unpadded / prompts:.1f} unpadded, {sum(seen) / prompts:.1f} as encoded"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", type=int, default=1000)
    parser.add_argument("--classes", type=int, default=1000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        planning(args.models, Path(folder))
    prompt_tokens(args.classes)


if __name__ == "__main__":
    main()
