"""Timing and reporting for the peers' scripts."""

import statistics
import time
from collections.abc import Callable


def median_seconds(measure: Callable[[], float]) -> float:
    """The median of 3 to 21 runs, as many as fit in a second, after one to warm up."""
    measure()
    start = time.perf_counter()
    times: list[float] = []
    while len(times) < 3 or (len(times) < 21 and time.perf_counter() - start < 1):
        times.append(measure())
    return statistics.median(times)


def gpu_seconds(work: Callable[[], object]) -> float:
    """Times work on CuPy's current stream by events. PyTorch's default stream is CuPy's too."""
    import cupy

    def measure() -> float:
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        work()
        end.record()
        end.synchronize()
        return float(cupy.cuda.get_elapsed_time(start, end)) / 1e3

    return median_seconds(measure)


def cpu_seconds(work: Callable[[], object]) -> float:
    """Times work by the clock."""

    def measure() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return median_seconds(measure)


def report(job: str, contender: str, seconds: float) -> None:
    """Prints one line for the benchmark program to read."""
    print(job, contender, seconds, sep="\t", flush=True)
