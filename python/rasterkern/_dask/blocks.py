"""Cutting Dask arrays, and running a function on each block."""

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import dask.array as da
import numpy as np

MOST_PIECES = 500_000


def edges(sizes: Iterable[int]) -> list[int]:
    return list(accumulate(sizes, initial=0))


def between(edges: Iterable[int]) -> tuple[int, ...]:
    return tuple(end - start for start, end in pairwise(edges))


def merged(sizes: Sequence[int], least: int, multiple: int = 1) -> tuple[int, ...]:
    """Chunks much like these, but of `least` cells or more, and starting at a multiple."""
    *inner, end = edges(sizes)
    kept = [0]
    for edge in inner:
        edge = round(edge / multiple) * multiple
        if kept[-1] + least <= edge <= end - least:
            kept.append(edge)
    return between([*kept, end])


def rechunked(array: Any, chunks: Any) -> Any:
    """By plain tasks, unless they would swamp the scheduler. Dask's shuffle buffers a gigabyte."""
    chunks = da.core.normalize_chunks(chunks, array.shape)
    pieces = math.prod(
        len({*edges(old), *edges(new)}) - 1 for old, new in zip(array.chunks, chunks, strict=True)
    )
    if pieces > MOST_PIECES:
        return array.rechunk(chunks)
    return array.rechunk(chunks, method="tasks", threshold=MOST_PIECES)


def one_by_one(array: Any) -> Any:
    """With one raster in each chunk."""
    return rechunked(array, (1,) * (array.ndim - 2) + array.chunks[-2:])


def recut(array: Any, rows: Any, columns: Any) -> Any:
    return rechunked(array, (*array.chunks[:-2], rows, columns))


def with_halo(arrays: list[Any], depth: int, wrap: bool = False) -> list[Any]:
    """With `wrap`, the halos of several columns of chunks go round."""

    def overlap(array: Any) -> Any:
        axes = [axis for axis in (array.ndim - 2, array.ndim - 1) if array.numblocks[axis] > 1]
        ends = dict.fromkeys(range(array.ndim), "none")
        if wrap and array.numblocks[-1] > 1:
            ends[array.ndim - 1] = "periodic"
        return da.overlap.overlap(array, dict.fromkeys(axes, depth), ends, allow_rechunk=False)

    return [overlap(array) for array in arrays]


def halo(
    cuts: list[list[int]], at: Any, depth: int, wrap: bool = False
) -> tuple[int, int, int, int]:
    """To the left, right, top and bottom of the chunk that starts at this row and column."""
    (top, bottom), (left, right) = (
        (depth * (start > 0), depth * (start < axis[-2]))
        for start, axis in zip(at, cuts, strict=True)
    )
    return (depth, depth, top, bottom) if wrap and left + right else (left, right, top, bottom)


def worker_memory() -> int | None:
    """A thread's share of half this worker's limit. The other half holds chunks."""
    try:
        worker = sys.modules["distributed"].get_worker()
    except (KeyError, ValueError):
        return None
    return (worker.memory_manager.memory_limit or 0) // 2 // worker.state.nthreads or None


def blank(array: Any) -> Any:
    """An array of the same chunks, which costs nothing to compute."""
    return da.zeros(array.shape, chunks=array.chunks, dtype=bool)


def meta(ndim: int, dtype: Any) -> np.ndarray:
    return np.empty((0,) * ndim, dtype)


def elementwise(function: Callable[..., Any], arrays: list[Any], dtype: np.dtype) -> Any:
    ndim = max(array.ndim for array in arrays)
    indexed = [it for array in arrays for it in (array, tuple(range(ndim - array.ndim, ndim)))]
    name = getattr(function, "func", function).__name__
    return da.blockwise(function, tuple(range(ndim)), *indexed, meta=meta(ndim, dtype), token=name)


def each_block(
    function: Callable[..., Any],
    arrays: list[Any],
    dtype: Any,
    rows: Any = None,
    columns: Any = None,
) -> Any:
    """Calls `function` with the row and column where a result's block starts, and the arrays'.

    The result has the first array's chunks, but for the `rows` and `columns` that are given.
    """
    *leading, own_rows, own_columns = arrays[0].chunks
    rows, columns = rows or own_rows, columns or own_columns
    call = partial(located, function, edges(rows), edges(columns))
    name = getattr(function, "func", function).__name__
    chunks = (*leading, rows, columns)
    return da.map_blocks(call, *arrays, chunks=chunks, meta=meta(len(chunks), dtype), token=name)


def located(
    function: Callable[..., Any],
    rows: list[int],
    columns: list[int],
    *blocks: Any,
    block_id: Any = None,
) -> Any:
    return function((rows[block_id[-2]], columns[block_id[-1]]), *blocks)
