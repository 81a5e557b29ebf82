"""The timed kernels of tests/probes, in plain CUDA C and in PyTorch."""

import cupy
import torch

from common import cpu_seconds, gpu_seconds, report

SIDE = 16384

# A thread for each cell. As in ours, the centre stands in for a neighbour that is missing.
MEAN = r"""
extern "C" __global__ void mean(const float* __restrict__ in, float* __restrict__ out, int side) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    float centre = in[(size_t)y * side + x], sum = 0;
    #pragma unroll
    for (int down = -N / 2; down <= N / 2; down++) {
        #pragma unroll
        for (int right = -N / 2; right <= N / 2; right++) {
            int column = x + right, row = y + down;
            bool inside = column >= 0 && column < side && row >= 0 && row < side;
            float cell = inside ? in[(size_t)row * side + column] : centre;
            sum += VOIDS && isnan(cell) ? centre : cell;
        }
    }
    out[(size_t)y * side + x] = sum * (1.0f / (N * N));
}
"""


def mean(cells: torch.Tensor, side: int, heeds_voids: bool) -> float:
    """The best of three shapes of block."""
    kernel = cupy.RawKernel(MEAN, "mean", (f"-DN={side}", f"-DVOIDS={int(heeds_voids)}"))
    out = torch.empty_like(cells)
    arguments = cupy.from_dlpack(cells), cupy.from_dlpack(out), cupy.int32(SIDE)

    def timed(width: int, height: int) -> float:
        grid = SIDE // width, SIDE // height
        return gpu_seconds(lambda: kernel(grid, (width, height), arguments))

    seconds = min(timed(32, 8), timed(128, 2), timed(32, 16))
    assert torch.isclose(out[side // 2, side // 2], cells[:side, :side].mean())
    return seconds


if __name__ == "__main__":
    x, y = torch.rand(SIDE, SIDE, device="cuda"), torch.rand(SIDE, SIDE, device="cuda")
    out = torch.empty_like(x)
    report("saxpy, 16384²", "PyTorch", gpu_seconds(lambda: torch.add(y, x, alpha=2.5, out=out)))
    report("sum, 16384²", "PyTorch", gpu_seconds(x.sum))
    report("sum, to the host, 16384²", "PyTorch", cpu_seconds(lambda: x.sum().item()))
    for side in (3, 15):
        job = f"{side} × {side} mean, 16384²"
        report(job, "plain CUDA", mean(x, side, True))
        report(job, "plain CUDA, blind to voids", mean(x, side, False))
