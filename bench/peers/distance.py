"""Planar distance from the centre cell in plain CUDA C: one thread a cell, 256 threads a block."""

import cupy

from common import gpu_seconds, report

SIDE = 16384
CELL = 30.0
THREADS = 256
PLAIN = cupy.RawKernel(
    """
    extern "C" __global__ void plain(float *out, int side, float cell) {
        int index = blockIdx.x * blockDim.x + threadIdx.x;
        if (index >= side * side) return;
        float across = index % side - side / 2, down = index / side - side / 2;
        out[index] = cell * sqrtf(across * across + down * down);
    }
    """,
    "plain",
)


def main() -> None:
    out = cupy.full((SIDE, SIDE), cupy.nan, dtype=cupy.float32)

    def plain() -> None:
        arguments = (out, cupy.int32(SIDE), cupy.float32(CELL))
        PLAIN((SIDE * SIDE // THREADS,), (THREADS,), arguments)

    plain()
    offsets = CELL * (cupy.arange(SIDE, dtype=cupy.float64) - SIDE // 2)
    assert cupy.allclose(out, cupy.hypot(offsets[:, None], offsets[None, :]), rtol=1e-6)
    report(f"distance {SIDE}², planar", "plain CUDA", gpu_seconds(plain))


if __name__ == "__main__":
    main()
