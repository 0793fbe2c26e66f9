"""Files that ship beside the package: the workflow, the starter configs and saved fits."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# An editable install has no bundle, and uses the checkout.
ROOT = _PACKAGE / "bundle" if (_PACKAGE / "bundle").exists() else _PACKAGE.parents[2]
SNAKEFILE = ROOT / "workflow/Snakefile"
DEMO_CONFIG = ROOT / "config/config.yaml"
STARTERS = ROOT / "config/studies"
FITS = _PACKAGE / "fits"


def fit_file(fit: Path) -> Path:
    """The shipped fit of this name, such as `taori2020`, unless the user has such a file."""
    shipped = FITS / f"{fit}.json"
    return shipped if len(fit.parts) == 1 and shipped.is_file() and not fit.is_file() else fit
