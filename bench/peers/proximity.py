"""CuPy's exact distance transform. Arguments: pairs of a job's name and its square mask's file."""

import math
import sys

import cupy
import numpy
from cupyx.scipy.ndimage import distance_transform_edt

from common import gpu_seconds, report


def measure(job: str, path: str) -> None:
    mask = numpy.fromfile(path, dtype=numpy.uint8)
    side = math.isqrt(mask.size)
    # CuPy measures to the nearest zero.
    background = cupy.asarray(mask).reshape(side, side) == 0

    def transform() -> cupy.ndarray:
        return distance_transform_edt(background, float64_distances=False)

    assert cupy.array_equal(transform() > 0, background)
    report(job, "CuPy", gpu_seconds(transform))


if __name__ == "__main__":
    for name, file in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        measure(name, file)
