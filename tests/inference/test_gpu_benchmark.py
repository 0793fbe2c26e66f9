import re
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "gpu.py"


@pytest.mark.slow
@pytest.mark.long
def test_the_gpu_benchmark_runs_at_a_small_size():
    ran = subprocess.run([sys.executable, SCRIPT, "--small"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    for line in (
        "scores agree with the CPU's",
        r"batch \d+ became 4;",
        "the loss went from",
        "16 predictions .* 0 rankings differ",
        "of the best forward-only rate",
    ):
        assert re.search(line, ran.stdout), ran.stdout
