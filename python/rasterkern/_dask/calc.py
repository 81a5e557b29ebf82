"""Expressions that ask where their cells are, on chunks with a halo."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from .._libraries import NumPy
from .blocks import each_block, edges, elementwise, halo, merged, rechunked, with_halo


def evaluate_lazily(
    evaluate: Callable[..., Any], arrays: list[Any], depth: int, dtype: np.dtype
) -> Any:
    chunks = elementwise(np.add, arrays, dtype).chunks
    rows, columns = (merged(axis, max(depth, 1)) for axis in chunks[-2:])
    frame = da.zeros(tuple(map(sum, chunks)), chunks=(*chunks[:-2], rows, columns), dtype=bool)
    spread = [
        it if it.shape == frame.shape else elementwise(broadcast, [it, frame], it.dtype)
        for it in arrays
    ]
    spread = [rechunked(array, frame.chunks) for array in spread]
    call = partial(calc, evaluate, [edges(rows), edges(columns)], depth)
    blocks = each_block(call, with_halo(spread, depth) if depth else spread, dtype, rows, columns)
    return rechunked(blocks, chunks)


def broadcast(array: Any, frame: Any) -> Any:
    return NumPy().broadcast(array, frame.shape)


def calc(
    evaluate: Callable[..., Any], cuts: list[list[int]], depth: int, at: Any, *arrays: Any
) -> Any:
    (left, right, top, bottom), (height, width) = halo(cuts, at, depth), arrays[0].shape[-2:]
    size = height - top - bottom, width - left - right
    return evaluate((at[0] - top, at[1] - left), at, size, *arrays)
