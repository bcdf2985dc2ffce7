"""Reporting in the form that the harness reads."""

import time
from collections.abc import Callable

SAMPLES = 5
SAMPLE_SECONDS = 0.02


def report(work: Callable[[], object], scale: float = 1e6) -> None:
    """Print the time of one call for each sample, after a sample that warms up and sizes them."""
    work()
    calls, start = 0, time.perf_counter()
    while time.perf_counter() - start < SAMPLE_SECONDS:
        work()
        calls += 1
    for _ in range(SAMPLES):
        start = time.perf_counter()
        for _ in range(calls):
            work()
        print("cost", scale * (time.perf_counter() - start) / calls)
