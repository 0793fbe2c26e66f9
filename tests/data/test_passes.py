import subprocess
import sys
import threading

import pytest

from effrob.data.passes import Consumer, run_pass


def test_reading_computing_and_collecting_overlap():
    """Batch 0 is collected only while 1 is computed, which needs 2 to have been read."""
    read, computing, collected = threading.Event(), threading.Event(), threading.Event()

    def batches():
        yield from ((number, number) for number in range(2))
        read.set()
        yield 2, 2

    def compute(number):
        if number == 1:
            computing.set()
            assert read.wait(60)
            assert collected.wait(60)
        return number

    def collect(rows, outputs):
        assert computing.wait(60)
        collected.set()
        seen.append((rows, outputs))

    seen = []
    run_pass(batches(), [Consumer(compute, collect)], threads=1)
    assert seen == [(0, 0), (1, 1), (2, 2)]


def test_a_failed_consumer_gets_no_more_and_the_last_ones_failure_ends_the_read():
    batches, errors, seen = ((number, number) for number in range(1000)), [], {3: [], 20: []}
    consumers = [
        Consumer(lambda n, at=at: 1 / (at - n), lambda n, _, own=own: own.append(n), errors.append)
        for at, own in seen.items()
    ]
    run_pass(batches, consumers, threads=2)
    assert seen == {3: list(range(3)), 20: list(range(20))}
    assert [type(error) for error in errors] == [ZeroDivisionError] * 2
    assert next(batches)[0] < 35
    with pytest.raises(ZeroDivisionError):
        run_pass([(0, 0)], [Consumer(lambda n: 1 / n, print)], threads=1)


@pytest.mark.slow
def test_the_pass_needs_no_torch():
    code = "import sys, effrob.data.passes; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
