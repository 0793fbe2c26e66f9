"""Write the digits study's images, where config/config.yaml names them."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from effrob.spec import paths
from effrob.spec.errors import EffrobError
from effrob.spec.files import read_text

DATA = Path("data/demo")
MNIST = DATA / "mnist-20px.npz"
UNCROPPED_MNIST = DATA / "mnist-2000.npz"
"""Named by the config that an earlier release wrote."""
OPTDIGITS = DATA / "optdigits-1797.npz"
RENDERED = DATA / "rendered-fonts"

_READY_MADE_MODELS = DATA / "models"
_EXTRA = {"mlxtend": "mlxtend", "sklearn": "scikit-learn"}


def write_inputs(folder: Path) -> None:
    """Write what the folder's config names and the folder lacks. What exists is kept."""
    config = read_text(folder / paths.CONFIG)
    if str(_READY_MADE_MODELS) in config and not (folder / _READY_MADE_MODELS).exists():
        raise EffrobError(
            f"{folder / paths.CONFIG} names models in {_READY_MADE_MODELS}, which only an earlier "
            "effrob wrote. Delete the config, or use a new folder."
        )
    named = [path for path in (MNIST, UNCROPPED_MNIST, OPTDIGITS, RENDERED) if path.name in config]
    if missing := [path for path in named if not (folder / path).exists()]:
        if missing != [RENDERED]:
            _require_extra()
        from effrob.demo.handwriting import write_mnist, write_optdigits
        from effrob.demo.rendered_digits import write_rendered

        writers: dict[Path, Callable[[Path], None]] = {
            MNIST: partial(write_mnist, side=20),
            UNCROPPED_MNIST: partial(write_mnist, side=28),
            OPTDIGITS: write_optdigits,
            RENDERED: write_rendered,
        }
        for path in missing:
            writers[path](folder / path)


def _require_extra() -> None:
    if missing := [package for module, package in _EXTRA.items() if find_spec(module) is None]:
        raise EffrobError(
            f"The demo takes its digits from {' and '.join(missing)}, which this Python lacks. "
            "In a checkout of effrob, run: pip install '.[demo]'"
        )
