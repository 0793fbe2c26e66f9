"""Time and size of the report for every model in timm's and open_clip's result tables.

python benchmarks/report.py PUBLISHED [--out DIR] [--id SET ...] [--ood SET ...] [--small]

PUBLISHED is a folder with timm's results-*.csv and open_clip's openclip_results.csv.
"""

import argparse
import tempfile
import time
from pathlib import Path

from effrob import api

GROUPS = [
    ("laion", "*laion*"),
    ("other-clip", ["*clip*", "*openai*", "*webli*", "*datacomp*", "*commonpool*", "*dfn*"]),
    ("extra-data", ["*in12k*", "*in21k*", "*in22k*", "*jft*", "*ig1b*", "*yfcc*", "*swag*"]),
    ("imagenet", "*in1k*"),
    ("other", "*"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("published", type=Path)
    parser.add_argument("--out", type=Path, help="keep the report here")
    parser.add_argument("--id", nargs="+", default=["imagenet", "v2"])
    parser.add_argument("--ood", nargs="+", default=["sketch", "r"])
    parser.add_argument("--small", action="store_true", help="only the ImageNet-only models")
    args = parser.parse_args()
    tables = [
        *sorted(args.published.glob("results-*.csv")),
        args.published / "openclip_results.csv",
    ]
    result = api.fit(
        tables,
        id=args.id,
        ood=args.ood,
        baseline="imagenet",
        group_rules=GROUPS,
        groups=["imagenet"] if args.small else None,
        name="Published models",
    )
    with tempfile.TemporaryDirectory() as scratch:
        out = args.out or Path(scratch)
        wall, cpu = time.perf_counter(), time.process_time()
        from effrob.report.study_report import write_report  # Its imports count too.

        write_report(result, out)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        page = (out / "report.html").stat().st_size
        files = [path for path in out.rglob("*") if path.is_file()]
        print(f"{result.robustness['model'].nunique():,} models, ID {args.id}, OOD {args.ood}")
        print(f"{wall:.1f} s ({cpu:.1f} s of CPU)")
        print(f"report.html {page / 1e6:.1f} MB")
        print(f"all {len(files)} files {sum(path.stat().st_size for path in files) / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
