"""Peers for heat: plain CUDA C, the same as a graph, and NumPy.

Arguments: `gpu` or `cpu`, then a job's name, a side and a kind of ground for each job.
"""

import importlib.util
import sys

from common import cpu_seconds, gpu_seconds, report

if importlib.util.find_spec("numpy") is None:
    print("  NumPy is not installed: skipped", file=sys.stderr)
    sys.exit()

import numpy as np
from numpy.typing import NDArray

Cells = NDArray[np.float32]

STEPS = 90
RATE = np.float32(0.25)
# Among materials.
FASTEST, STEP_SECONDS = 10, np.float32(0.02)
THREADS = 256

# First and last column, first and last row, and value.
SCENE_SOURCES = [
    (301, 723, 311, 600, 1.0),
    (100, 100, 100, 100, 0.50005),
    (100, 100, 700, 700, 0.0001),
    (300, 300, 300, 300, 0.0001),
    (700, 700, 200, 200, 0.0001),
    (400, 623, 100, 199, 0.0001),
    (400, 623, 800, 899, 0.0001),
]

# One thread a cell, and two launches a step. Only a grid with missing cells pays for testing them.
PLAIN = r"""
#define LOCATE \
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y; \
    if (x >= side || y >= side) return; \
    int i = y * side + x;

extern "C" __global__ void hold(float* u, const float* sources, int side) {
    LOCATE
    float source = sources[i];
    if (source != 0.0f) u[i] = source;
}

__device__ float neighbour(const float* u, bool inside, int i, float own) {
    float value = inside ? u[i] : own;
    return MISSING && isnan(value) ? own : value;
}

extern "C" __global__ void flow(float* out, const float* u, int side, float rate) {
    LOCATE
    float own = u[i];
    float around = neighbour(u, x > 0, i - 1, own) + neighbour(u, x < side - 1, i + 1, own)
        + neighbour(u, y > 0, i - side, own) + neighbour(u, y < side - 1, i + side, own);
    out[i] = own + rate * (around - 4.0f * own);
}

__device__ float inflow(const float* u, const float* k, bool inside, int i, int other) {
    return inside ? 2.0f * k[i] * k[other] / (k[i] + k[other]) * (u[other] - u[i]) : 0.0f;
}

extern "C" __global__ void conduct(float* out, const float* u, int side, float dt, const float* k) {
    LOCATE
    out[i] = u[i] + dt * (inflow(u, k, x > 0, i, i - 1) + inflow(u, k, x < side - 1, i, i + 1)
        + inflow(u, k, y > 0, i, i - side) + inflow(u, k, y < side - 1, i, i + side));
}
"""


def make_ground(side: int, kind: str) -> tuple[Cells, Cells]:
    """A start and its sources, of one of the kinds in bench/heat.rs."""
    random = np.random.default_rng(5)
    start = random.random((side, side), dtype=np.float32)
    sources = np.zeros((side, side), np.float32)
    if kind in ("blocks", "scene"):
        for left, right, top, bottom, value in SCENE_SOURCES:
            x0, x1, y0, y1 = (at * side // 1024 for at in (left, right + 1, top, bottom + 1))
            sources[y0:y1, x0:x1] = value
    else:
        count = start.size // 100 if kind == "scattered" else 100
        sources.flat[random.integers(start.size, size=count)] = 1
    if kind == "scene":
        start[:] = 0
        start[800:924, 100:200] = 1
    missing = 0
    while kind == "blobs" and missing < start.size // 20:
        radius = int(random.integers(10, 61))
        x, y = random.integers(side - 2 * radius, size=2)
        square = start[y : y + 2 * radius + 1, x : x + 2 * radius + 1]
        steps = np.arange(-radius, radius + 1) ** 2
        disc = (steps[:, None] + steps <= radius**2) & ~np.isnan(square)
        square[disc] = np.nan
        sources[y : y + 2 * radius + 1, x : x + 2 * radius + 1][disc] = 0
        missing += int(disc.sum())
    return start, sources


def make_diffusivity(side: int) -> Cells:
    """From 1 to the fastest."""
    cells = 1 + FASTEST * np.random.default_rng(6).random((side, side), dtype=np.float32)
    return np.minimum(cells, np.float32(FASTEST))


def neighbours(cells: NDArray[np.float64]) -> NDArray[np.float64]:
    """Those on each side, with NaN beyond the border."""
    padded = np.pad(cells, 1, constant_values=np.nan)
    return np.stack((padded[1:-1, :-2], padded[1:-1, 2:], padded[:-2, 1:-1], padded[2:, 1:-1]))


def verify(result: Cells, start: Cells, sources: Cells, diffusivity: Cells | None = None) -> None:
    """Checks the top left corner of one frame against the definition, in float64."""
    checked = 128
    corner = np.s_[: checked + STEPS, : checked + STEPS]
    held = sources[corner]
    u = np.where(held != 0, held, start[corner]).astype(np.float64)
    rates = np.full((4, *u.shape), RATE, np.float64)
    if diffusivity is not None:
        resistance = 1 / diffusivity[corner].astype(np.float64)
        rates = STEP_SECONDS * 2 / (resistance + neighbours(resistance))
    for _ in range(STEPS):
        u = np.where(held != 0, held, u + np.nansum(rates * (neighbours(u) - u), axis=0))
    np.testing.assert_allclose(result[:checked, :checked], u[:checked, :checked], atol=1e-5)


def plain_cuda(job: str, start: Cells, sources: Cells, diffusivity: Cells | None) -> None:
    """Times a frame as launches, and as a graph."""
    import cupy

    side = np.int32(len(start))
    module = cupy.RawModule(code=f"#define MISSING {int(np.isnan(start).any())}\n{PLAIN}")
    hold = module.get_function("hold")
    flow = module.get_function("flow" if diffusivity is None else "conduct")
    shape = (-(-len(start) // 32), -(-len(start) // 8)), (32, THREADS // 32)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        held, first = cupy.asarray(sources), cupy.asarray(start)
        second = cupy.empty_like(first)
        pace = (RATE,) if diffusivity is None else (STEP_SECONDS, cupy.asarray(diffusivity))

        def frame() -> None:
            u, out = first, second
            for _ in range(STEPS):
                hold(*shape, (u, held, side))
                flow(*shape, (out, u, side, *pace))
                u, out = out, u

        frame()
        hold(*shape, (first, held, side))
        verify(first[:256, :256].get(), start, sources, diffusivity)
        report(job, "plain CUDA", gpu_seconds(frame))
        if len(start) <= 4096:
            stream.begin_capture()
            frame()
            report(job, "plain CUDA as a graph", gpu_seconds(stream.end_capture().launch))


def numpy_slices(job: str, start: Cells, sources: Cells) -> None:
    """Times a frame of in-place operations on slices, which allocate nothing."""
    padded = np.pad(start, 1)
    u, around, held = padded[1:-1, 1:-1], np.empty_like(start), sources != 0

    def frame() -> None:
        for _ in range(STEPS):
            np.copyto(u, sources, where=held)
            padded[0], padded[-1] = padded[1], padded[-2]
            padded[:, 0], padded[:, -1] = padded[:, 1], padded[:, -2]
            np.multiply(u, np.float32(-4), out=around)
            for other in (padded[1:-1, :-2], padded[1:-1, 2:], padded[:-2, 1:-1], padded[2:, 1:-1]):
                np.add(around, other, out=around)
            np.multiply(around, RATE, out=around)
            np.add(u, around, out=u)
        np.copyto(u, sources, where=held)

    frame()
    verify(u, start, sources)
    report(job, "NumPy", cpu_seconds(frame))


def main() -> None:
    """Runs the peers of the device that the first argument names."""
    device, *jobs = sys.argv[1:]
    if device == "gpu" and importlib.util.find_spec("cupy") is None:
        print("  CuPy is not installed: skipped", file=sys.stderr)
        return
    for job, side, kind in zip(jobs[::3], jobs[1::3], jobs[2::3], strict=True):
        if device == "gpu":
            diffusivity = make_diffusivity(int(side)) if kind == "materials" else None
            plain_cuda(job, *make_ground(int(side), kind), diffusivity)
        elif kind != "materials":
            numpy_slices(job, *make_ground(int(side), kind))


if __name__ == "__main__":
    main()
