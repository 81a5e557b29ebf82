"""PyTorch and plain CUDA at sums. Neither handles nodata, which only makes their work lighter."""

import cupy
import torch

from common import gpu_seconds, report

CELLS = 16384 * 16384
THREADS = 256

PLAIN = cupy.RawModule(
    code=r"""
extern "C" __global__ void lift(const short* in, short* out, long long cells) {
    long long cell = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (cell < cells) out[cell] = in[cell] + 1000;
}

extern "C" __global__ void pair(const float* a, const float* b, float* out, long long cells) {
    long long cell = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (cell < cells) out[cell] = a[cell] + b[cell];
}
"""
)


def plain(kernel: str, *tensors: torch.Tensor) -> float:
    """Times a kernel with one thread for each cell."""
    function = PLAIN.get_function(kernel)
    arguments = (*(cupy.from_dlpack(tensor) for tensor in tensors), CELLS)
    return gpu_seconds(lambda: function((CELLS // THREADS,), (THREADS,), arguments))


def integers() -> None:
    job = "add 16384², Int16 + constant"
    heights = torch.randint(-400, 9000, (CELLS,), dtype=torch.int16, device="cuda")
    out = torch.empty_like(heights)
    seconds = plain("lift", heights, out)
    assert torch.equal(out, heights + 1000)
    report(job, "plain CUDA", seconds)
    report(job, "PyTorch", gpu_seconds(lambda: torch.add(heights, 1000, out=out)))


def floats() -> None:
    job = "add 16384², f32 + f32"
    a, b = torch.rand(CELLS, device="cuda"), torch.rand(CELLS, device="cuda")
    out = torch.empty_like(a)
    seconds = plain("pair", a, b, out)
    assert torch.equal(out, a + b)
    report(job, "plain CUDA", seconds)
    report(job, "PyTorch", gpu_seconds(lambda: torch.add(a, b, out=out)))
    report("add 16384², y += x", "PyTorch", gpu_seconds(lambda: a.add_(b)))


if __name__ == "__main__":
    integers()
    floats()
