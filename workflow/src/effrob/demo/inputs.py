"""Write the digits study's test sets and models."""

from importlib.util import find_spec
from pathlib import Path

from effrob.demo.recipes import HANDWRITTEN, RECIPES, RENDERED, Recipe
from effrob.spec.errors import EffrobError

_EXTRA = {"mlxtend": "mlxtend", "sklearn": "scikit-learn"}


def write_inputs(folder: Path, threads: int) -> None:
    """Write whatever is missing under `folder`/data/demo, training up to `threads` models at once.

    What exists is kept, so a second call finishes an interrupted one.
    """
    testsets = [name for name, path in HANDWRITTEN.items() if not (folder / path).exists()]
    recipes = [r for r in RECIPES if not all((folder / file).exists() for file in r.files)]
    if testsets or recipes:
        _require_extra()
        _write_from_handwriting(folder, testsets, recipes, threads)
    if not (folder / RENDERED).exists():
        from effrob.demo.rendered_digits import write_rendered

        write_rendered(folder / RENDERED)


def _require_extra() -> None:
    if missing := [package for module, package in _EXTRA.items() if find_spec(module) is None]:
        raise EffrobError(
            f"The demo takes its digits from {' and '.join(missing)}, which this Python lacks. "
            "In a checkout of effrob, run: pip install '.[demo]'"
        )


def _write_from_handwriting(
    folder: Path, testsets: list[str], recipes: list[Recipe], threads: int
) -> None:
    from tqdm import tqdm

    from effrob.demo.handwriting import load_handwriting

    # The bar starts first, since reading the digits and importing torch take seconds.
    with tqdm(
        total=len(recipes), desc="Training the demo's models", unit="model", disable=not recipes
    ) as progress:
        tests, pools = load_handwriting()
        for name in testsets:
            tests[name].save(folder / HANDWRITTEN[name])
        if recipes:
            from effrob.demo.training import write_models

            for _ in write_models(folder, recipes, pools, threads):
                progress.update()
