"""One of the expressions of bench/calc.rs: in CuPy and torch.compile, or in numexpr."""

import sys
from collections.abc import Callable
from typing import Any

from common import cpu_seconds, gpu_seconds, report

NAMES = "abcde"


def function(text: str, library: Any) -> Callable[..., Any]:
    """The benchmark's own text, as Python."""
    names = {name: getattr(library, name) for name in ("where", "sqrt", "abs")}
    made: Callable[..., Any] = eval(f"lambda {', '.join(NAMES)}: {text}", names)
    return made


def on_gpu(job: str, text: str, side: int) -> None:
    import cupy
    import torch

    tensors = [1 - torch.rand(side, side, device="cuda") for _ in NAMES]
    arrays, unfused = [cupy.from_dlpack(it) for it in tensors], function(text, cupy)
    report(job, "CuPy, unfused", gpu_seconds(lambda: unfused(*arrays)))
    compiled = torch.compile(function(text, torch))
    report(job, "torch.compile", gpu_seconds(lambda: compiled(*tensors)))


def on_cpu(job: str, text: str, side: int) -> None:
    import numexpr
    import numpy as np

    random = np.random.default_rng(1)
    arrays = {name: 1 - random.random((side, side), np.float32) for name in NAMES}
    out = np.zeros_like(numexpr.evaluate(text, arrays))
    report(job, "numexpr", cpu_seconds(lambda: numexpr.evaluate(text, arrays, out=out)))


if __name__ == "__main__":
    mode, job, text, side = sys.argv[1:]
    (on_gpu if mode == "gpu" else on_cpu)(job, text, int(side))
