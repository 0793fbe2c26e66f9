"""Size and speed of the report, for published models or for a large simulated table.

python benchmarks/report.py PUBLISHED [--id SET ...] [--ood SET ...] [--out DIR]
python benchmarks/report.py --simulate MODELS SETS [--out DIR]

PUBLISHED is a folder with timm's results-*.csv and open_clip's openclip_results.csv. The page is
timed in Chromium, which must be on PATH.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright
from scipy.special import expit

from effrob import api

GROUPS = [
    ("laion", "*/laion*"),
    ("other_clip", "*/*"),
    ("more", ["*ft_in*", "*in22k*", "*jft*", "*swag*", "*ssld*", "*dist*", "*.usi_*"]),
    ("in1k", "*"),
]
"""Those of the recipe in docs/tables.md, which is `--id imagenet --ood sketch`."""
SWITCH = """async (index) => {
  const [start, choice] = [performance.now(), document.getElementById("ood")];
  choice.selectedIndex = index;
  choice.dispatchEvent(new Event("change"));
  while (document.body.ariaBusy === "true") await new Promise(requestAnimationFrame);
  await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
  return (performance.now() - start) / 1000;
}"""


def published(folder: Path, id_sets: list[str], ood: list[str]) -> api.StudyResult:
    tables = [*sorted(folder.glob("results-*.csv")), folder / "openclip_results.csv"]
    return api.fit(
        tables, id=id_sets, ood=ood, baseline="in1k", group_rules=GROUPS, name="Published"
    )


def simulated(models: int, sets: int) -> api.StudyResult:
    rng = np.random.default_rng(0)
    group = rng.integers(5, size=models)
    skill, lean = rng.normal(0.6, 0.6, models), rng.normal(0.15 * (group - 2), 0.1)
    logits = {"A": skill + lean, "B": skill - lean}
    for index in range(sets):
        logits[f"shift-{index}"] = rng.normal(skill + rng.uniform(-1, 1) * lean - 1, 0.1)
    frame = pd.DataFrame({name: (100 * expit(z)).round(2) for name, z in logits.items()})
    frame["model"] = [f"network-{rng.integers(16**8):08x}-run-{row}" for row in range(models)]
    frame["group"] = [f"group-{index}" for index in group]
    return api.fit(
        frame,
        id=["A", "B"],
        ood=list(logits)[2:],
        baseline=["group-0", "group-2", "group-4"],
        sizes=dict.fromkeys(logits, 10_000),
        resamples=100,
        name="Simulated",
    )


def time_page(page: Path, sets: int) -> None:
    with sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        tab.goto(page.as_uri())
        tab.wait_for_selector("body[aria-busy=false]")
        print(f"opens in {time.perf_counter() - start:.2f} s")
        switches = [tab.evaluate(SWITCH, turn % sets) for turn in range(1, 6)]
        print(f"the slowest of 5 switches of OOD set takes {max(switches):.2f} s")
        for omitted in tab.locator(".omitted:visible").all_inner_texts():
            print(f"it says: {omitted}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("published", type=Path, nargs="?")
    source.add_argument("--simulate", type=int, nargs=2, metavar=("MODELS", "SETS"))
    parser.add_argument("--id", nargs="+", default=["imagenet", "v2"])
    parser.add_argument("--ood", nargs="+", default=["sketch", "r"])
    parser.add_argument("--out", type=Path, help="keep the report here")
    args = parser.parse_args()
    result = (
        simulated(*args.simulate) if args.simulate else published(args.published, args.id, args.ood)
    )
    with tempfile.TemporaryDirectory() as scratch:
        out = (args.out or Path(scratch)).resolve()
        wall, cpu = time.perf_counter(), time.process_time()
        page = api.write(result, out)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        sizes = [path.stat().st_size for path in out.rglob("*") if path.is_file()]
        spec, models = result.spec, result.robustness["model"].nunique()
        print(f"{models:,} models, {len(spec.id)} ID sets, {len(spec.ood)} OOD sets")
        print(f"{len(sizes)} files, {sum(sizes) / 1e6:.1f} MB, {wall:.1f} s ({cpu:.1f} s of CPU)")
        print(f"report.html {page.stat().st_size / 1e6:.1f} MB")
        time_page(page, len(spec.ood))


if __name__ == "__main__":
    main()
