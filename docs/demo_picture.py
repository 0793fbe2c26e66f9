"""Draw demo-plane.png from a finished demo: python docs/demo_picture.py [RESULTS]"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, NullLocator, PercentFormatter

from effrob import api

OOD, PLANE = "rendered-fonts", "mnist+optdigits"
GROUPS = {
    "mnist+optdigits": ("trained on a mixture", "#b8b8b8", "."),
    "mnist": ("trained on MNIST", "#0072b2", "o"),
    "optdigits": ("trained on optdigits", "#d55e00", "s"),
}
PANELS = {
    "mnist": ("At equal accuracy on MNIST,", "Accuracy on MNIST"),
    "optdigits": ("At equal accuracy on optdigits,", "Accuracy on optdigits"),
    PLANE: ("At equal accuracy on both,", "Accuracy predicted from both"),
}
FINDINGS = {
    "gain": "optdigits models look more robust",
    "loss": "MNIST models look more robust",
}

result = api.open_study("digits", *sys.argv[1:])
fitted = result.accuracy.query("ood == @OOD and in_baseline")
models = fitted.pivot_table(index=["model", "group"], columns="testset", values="top1") / 100
rho = result.robustness.query("ood == @OOD and id == @PLANE").set_index(["model", "group"])
models[PLANE] = rho["predicted"] / 100
pair = result.contrasts.query("ood == @OOD and group == 'optdigits' and against == 'mnist'")

figure = Figure(figsize=(11, 4.1), layout="constrained")
for axes, (fit, (condition, label)) in zip(
    figure.subplots(1, 3, sharey=True), PANELS.items(), strict=True
):
    for group, (name, colour, marker) in GROUPS.items():
        x, y = models.xs(group, level="group")[[fit, OOD]].to_numpy().T
        axes.scatter(x, y, 34, colour, marker=marker, label=name, edgecolors="none")
        if group != PLANE:
            line = np.polynomial.Polynomial.fit(*np.log([x / (1 - x), y / (1 - y)]), 1)
            axes.plot(*1 / (1 + np.exp(-np.array(line.linspace(2)))), color=colour)
    verdict = pair.set_index("id").loc[fit, "verdict"]
    axes.set_title(f"{condition}\n{FINDINGS.get(verdict, 'no difference shows')}", weight="bold")
    axes.set(xscale="logit", yscale="logit", xlabel=label)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(FixedLocator([0.1, 0.25, 0.5, 0.75, 0.9, 0.97]))
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
        axis.set_minor_locator(NullLocator())
    axes.spines[["top", "right"]].set_visible(False)
figure.axes[0].set_ylabel("Accuracy under a shift (printed digits)")
figure.axes[-1].legend(loc="upper left", frameon=False, reverse=True, title="Each point is a model")
figure.savefig(Path(__file__).with_name("demo-plane.png"), dpi=130)
