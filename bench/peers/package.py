"""The Python package and its peers, as whole calls by the clock.

Arguments: `gpu`, `cpu` or `dask`, and the file of a square mask.
"""

import importlib.util
import math
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from common import cpu_seconds, report

if importlib.util.find_spec("rasterkern") is None:
    print("  The wheel is not installed for python3: skipped", file=sys.stderr)
    sys.exit()

import numpy as np

import rasterkern as rk

OURS = "rasterkern"
HEAT_STEPS = 900
CHUNK = 4096


def once(work: Callable[[], Any]) -> tuple[Any, float]:
    """For peers that take many seconds."""
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def patiently(work: Callable[[], Any]) -> float:
    """The usual median; or for work that takes many seconds, the second run."""
    return once(work)[1] if once(work)[1] > 5 else cpu_seconds(work)


def against_scipy(job: str, mask: np.ndarray, devices: tuple[str, ...]) -> None:
    from scipy.ndimage import distance_transform_edt

    # SciPy measures to the nearest zero.
    background = mask == 0
    expected, seconds = once(lambda: distance_transform_edt(background))
    if seconds < 5:
        seconds = cpu_seconds(lambda: distance_transform_edt(background))
    for device in devices:

        def ours(device: str = device) -> np.ndarray:
            return rk.proximity(mask, device=device)

        assert np.array_equal(ours(), expected.astype("f4"))
        report(
            job, OURS if device == "auto" else f"{OURS} on the {device.upper()}", cpu_seconds(ours)
        )
    report(job, "SciPy", seconds)


def on_cpu(mask: np.ndarray) -> None:
    job = "NumPy proximity, 3601²"
    against_scipy(job, mask, ("auto",))
    if importlib.util.find_spec("xrspatial"):
        import xarray
        from xrspatial import proximity

        places = np.arange(len(mask), dtype=float)
        raster = xarray.DataArray(mask.astype("f4"), {"y": places, "x": places})
        # Numba compiles at the first call.
        proximity(raster[::50, ::50])
        report(job, "xarray-spatial", once(lambda: proximity(raster))[1])


def on_gpu(mask: np.ndarray) -> None:
    import cupy
    from cupyx.scipy.ndimage import distance_transform_edt

    def waited(work: Callable[[], Any], calls: int = 1) -> float:
        def run() -> None:
            for _ in range(calls):
                work()
                cupy.cuda.runtime.streamSynchronize(0)

        return cpu_seconds(run) / calls

    job, array = "CuPy proximity, 16384²", cupy.asarray(mask)
    background = array == 0
    assert np.array_equal(rk.proximity(array).get(), rk.proximity(mask, device="cpu"))
    report(job, OURS, waited(lambda: rk.proximity(array)))
    report(job, "CuPy", waited(lambda: distance_transform_edt(background, float64_distances=False)))

    small = cupy.random.default_rng(1).random((64, 64), "f4")
    targets = small < 0.01
    for name, call in {
        "add": lambda: rk.add(small, 1),
        "distance": lambda: rk.distance(small),
        "proximity": lambda: rk.proximity(targets),
        "heat": lambda: rk.heat(small, steps=10),
    }.items():
        report(f"CuPy {name}, 64²", OURS, waited(call, 100))
    against_torch(len(mask), waited)
    against_scipy("NumPy proximity, 16384²", mask, ("gpu", "cpu", "auto"))


def against_torch(side: int, waited: Callable[..., float]) -> None:
    import torch

    @torch.compile
    def step(u: Any) -> Any:
        around = torch.nn.functional.pad(u[None], (1, 1, 1, 1), "replicate")[0]
        sides = around[1:-1, :-2] + around[1:-1, 2:] + around[:-2, 1:-1] + around[2:, 1:-1]
        return u + 0.25 * (sides - 4 * u)

    def theirs() -> Any:
        u = start
        for _ in range(HEAT_STEPS):
            u = step(u)
        return u

    job, start = "PyTorch heat, 16384², 900 steps", torch.rand((side, side), device="cuda")
    assert torch.allclose(rk.heat(start, steps=HEAT_STEPS), theirs(), atol=1e-5)
    report(job, OURS, waited(lambda: rk.heat(start, steps=HEAT_STEPS)))
    report(job, "torch.compile", waited(theirs))


def on_dask(path: str, side: int) -> None:
    """The mask twice down and across, from chunks in the workers' memory to their maximum."""
    import dask.array as da
    from distributed import Client, wait

    def chunk(block_id: Any = None) -> np.ndarray:
        top, left = (index * CHUNK % side for index in block_id)
        return np.array(np.memmap(path, "u1", "r", shape=(side, side))[top:, left:][:CHUNK, :CHUNK])

    mask = da.map_blocks(chunk, chunks=2 * (2 * side // CHUNK * (CHUNK,),), dtype="u1")
    sums = set()
    for workers in (1, min(8, os.cpu_count() or 1)):
        options = {"threads_per_worker": 1, "memory_limit": None, "dashboard_address": None}
        with Client(n_workers=workers, **options):
            wait(held := mask.persist())

            def run(held: Any = held) -> None:
                sums.add(float(rk.proximity(held, device="cpu").max().compute()))

            contender = f"{OURS}, 1 worker" if workers == 1 else OURS
            report("Dask proximity, 32768²", contender, patiently(run))
    assert len(sums) == 1


if __name__ == "__main__":
    mode, path = sys.argv[1:]
    side = math.isqrt(os.path.getsize(path))
    if mode == "dask":
        on_dask(path, side)
    else:
        (on_gpu if mode == "gpu" else on_cpu)(np.fromfile(path, "u1").reshape(side, side))
