"""The problem of bench/cost.rs: in pyorps and agd, or in scikit-image and scikit-fmm."""

import math
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any

import numpy as np

from common import cpu_seconds, gpu_seconds, report


def scikit_image(friction: np.ndarray, graph: np.ndarray) -> float:
    from skimage.graph import MCP_Geometric

    sources = np.argwhere(graph == 0)

    def solve() -> Any:
        return MCP_Geometric(friction).find_costs(sources)[0]

    reached = np.isfinite(graph)
    np.testing.assert_allclose(solve()[reached], graph[reached], rtol=1e-5)
    return cpu_seconds(solve)


def scikit_fmm(friction: np.ndarray, graph: np.ndarray) -> float:
    from skfmm import travel_time

    level, speed = (graph != 0).astype(float), 1 / friction.astype(float)
    return cpu_seconds(lambda: travel_time(level, speed))


def pyorps(friction: np.ndarray, graph: np.ndarray) -> float:
    """It takes only the host's arrays, so the time of an upload is taken off."""
    import cupy

    # Its packages would import half of the GIS libraries there are, which the solver does not use.
    for package in ("pyorps", "pyorps.utils"):
        if spec := find_spec(package):
            sys.modules[package] = module_from_spec(spec)
    solve = import_module("pyorps.utils.eikonal_gpu").eikonal_raster_gpu
    sources = np.flatnonzero(graph == 0)
    whole = gpu_seconds(lambda: solve(friction, sources, return_device=True, download=False))
    return whole - gpu_seconds(lambda: cupy.asarray(friction))


def agd(friction: np.ndarray, graph: np.ndarray) -> float:
    import cupy
    from agd import Eikonal

    problem = Eikonal.dictIn({"model": "Isotropic2", "mode": "gpu", "verbosity": 0})
    problem.SetRect(sides=[[0, side] for side in friction.shape], dims=friction.shape)
    problem.update(cost=cupy.asarray(friction), seeds=np.argwhere(graph == 0) + 0.5)
    problem.update(exportValues=True, nitermax_o=100_000)
    return gpu_seconds(problem.Run)


Peer = Callable[[np.ndarray, np.ndarray], float]

if __name__ == "__main__":
    mode, folder, smooth_job, graph_job = sys.argv[1:]
    arrays = (np.fromfile(Path(folder, name), np.float32) for name in ("friction", "graph"))
    friction, graph = (array.reshape(math.isqrt(array.size), -1) for array in arrays)
    peers: dict[str, list[tuple[str, str, str, Peer]]] = {
        "gpu": [(smooth_job, "pyorps", "pyorps", pyorps), (smooth_job, "agd", "agd", agd)],
        "cpu": [
            (graph_job, "scikit-image", "skimage", scikit_image),
            (smooth_job, "scikit-fmm", "skfmm", scikit_fmm),
        ],
    }
    for job, name, module, peer in peers[mode]:
        if not find_spec(module):
            print(f"  {name} is not installed: skipped", file=sys.stderr)
        elif job:
            try:
                report(job, name, peer(friction, graph))
            except (RuntimeError, AttributeError, TypeError, ValueError) as error:
                print(f"  {name} does not run here: {error!r:.600}", file=sys.stderr)
