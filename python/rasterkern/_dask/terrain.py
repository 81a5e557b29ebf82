"""Slope, aspect and hillshade, on chunks with a halo of one cell."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .blocks import each_block, edges, halo, merged, rechunked, recut, with_halo


def measure_lazily(measure: Callable[..., Any], heights: Any, dtype: Any) -> Any:
    rows, columns = (merged(axis, 1) for axis in heights.chunks[-2:])
    call = partial(relief, measure, [edges(rows), edges(columns)])
    blocks = each_block(call, with_halo([recut(heights, rows, columns)], 1), dtype, rows, columns)
    return rechunked(blocks, heights.chunks)


def relief(measure: Callable[..., Any], cuts: list[list[int]], at: Any, heights: Any) -> Any:
    (left, right, top, bottom), (height, width) = halo(cuts, at, 1), heights.shape[-2:]
    cells = measure((at[0] - top, at[1] - left), heights)
    return cells[..., top : height - bottom, left : width - right]
