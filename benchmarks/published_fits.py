"""Make the saved fit `taori2020` from the table of Taori et al.'s ImageNet testbed.

python benchmarks/published_fits.py TABLE.csv [--out FILE]

The table has a row for each model of robustness_top1s.csv in modestyachts/imagenet-testbed. Its
`group` is `standard` for the standard models of plotting/model_types.py there, and its columns are:

imagenet       val
v2             imagenetv2-matched-frequency-format-val
r              imagenet-r
imagenet_on_r  val-on-imagenet-r-classes
sketch         imagenet-sketch
"""

import argparse
from pathlib import Path

from effrob import api
from effrob.analysis.saved import write_fit
from effrob.analysis.tables.published import PUBLISHED_SETS
from effrob.spec.bundle import FITS

SOURCE = (
    "The baseline is fitted to the standard ImageNet models of Taori et al. (NeurIPS 2020), with "
    "the accuracies that they measured (github.com/modestyachts/imagenet-testbed, MIT licence)."
)
COLUMNS = ("imagenet", "v2", "r", "imagenet_on_r", "sketch")


def make_fit(table, out):
    result = api.fit(
        table,
        id="imagenet",
        ood=["v2", "r", "sketch"],
        baseline="standard",
        groups="standard",
        id_columns={"r": {"imagenet": "imagenet_on_r"}},
        sizes={one.name: one.n for one in PUBLISHED_SETS if one.name in COLUMNS},
        resamples=100,  # no interval is saved
    )
    write_fit(result, out, SOURCE)
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--out", type=Path, default=FITS / "taori2020.json")
    print(make_fit(**vars(parser.parse_args())).fits.to_string())
