"""Proximity, in windows that run from the top of a raster to its bottom.

1. Each chunk becomes a bit a cell, and the first and last target of each row in each window.
2. Along each row, those give every window the four targets outside it that could matter.
3. A window is measured from its bits and those alone, and is cut back into the input's chunks.
"""

import math
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from .. import _core
from .._add import FLOAT32
from .._libraries import NumPy, Raster
from .._proximity import Found, Search, look_up, measured
from .blocks import between, each_block, edges, merged, one_by_one, rechunked, recut

# The columns in a word of bits.
STRIP = 32
# What a row of a window has: its first and last target; and those of the raster's row, with the
# nearest on each side.
ENDS, NEIGHBOURS = 2, 4
# A window has as many cells as a chunk, which a task can evidently hold, or else so many. Each is
# cut into a piece for every row of chunks, so narrow ones would swamp the scheduler.
WINDOW_CELLS = 1 << 23


def find_lazily(library: NumPy, raster: Raster, search: Search) -> Found:
    worker, chunks, size = library.worker, raster.cells.chunks, raster.cells.shape[-2:]
    _core.check_proximity(search.options, size)
    cells = recut(one_by_one(raster.cells), chunks[-2], merged(chunks[-1], 1, STRIP))
    budget = max(max(chunks[-2]) * max(chunks[-1]), min(WINDOW_CELLS, math.prod(size) // 16))
    most = max(budget // size[0] // STRIP, 1)
    windows = [divided(width, most) for width in cells.chunks[-1]]
    widths = tuple(width for chunk in windows for width in chunk)
    in_chunks = dict(zip(edges(cells.chunks[-1]), windows, strict=False))

    pack = partial(pack_targets, worker, raster[1:], search.targets)
    bits = each_block(pack, [cells], np.uint32, columns=tuple(map(strips, cells.chunks[-1])))
    pairs = tuple(ENDS * len(chunk) for chunk in windows)
    starts = dict(zip(edges(pairs), in_chunks, strict=False))
    ends = each_block(partial(find_ends, starts, in_chunks), [bits], np.int32, columns=pairs)
    around = around_chunks(ends, ends)

    def beside_windows(of_ends: Any, of_around: Any) -> Any:
        arrays = [whole_columns(ends), whole_columns(of_ends), around, of_around]
        fours = tuple(NEIGHBOURS * len(chunk) for chunk in windows)
        return recut(each_block(pick_within, arrays, of_ends.dtype, columns=fours), -1, NEIGHBOURS)

    tall_bits = recut(whole_columns(bits), -1, tuple(map(strips, widths)))
    arrays = [tall_bits, beside_windows(ends, around)]
    if search.spare is not None:
        values = each_block(partial(values_at, starts), [ends, cells], cells.dtype)
        arrays += [recut(cells, -1, widths), beside_windows(values, around_chunks(ends, values))]
    may_lack_targets = search.options[1] is not None or math.prod(cells.shape[:-2]) > 1
    window_widths = dict(zip(edges(widths), widths, strict=False))
    measure = partial(measure_window, worker, search, size, window_widths, may_lack_targets)
    found = each_block(measure, arrays, object, columns=widths)

    def result(index: int, dtype: np.dtype) -> Any:
        return rechunked(each_block(partial(select, index), [found], dtype), chunks)

    return Found(
        result(0, FLOAT32),
        None if search.spare is None else result(1, cells.dtype),
        result(2, FLOAT32) if search.has_bearings else None,
    )


def whole_columns(array: Any) -> Any:
    return recut(array, -1, array.chunks[-1])


def around_chunks(ends: Any, of_ends: Any) -> Any:
    """From something of each window's ends, that of the neighbours of each column of chunks."""
    rows, count = ends.chunks[-2], ends.numblocks[-1]
    of_chunks = [
        recut(each_block(outermost, [ends, it], it.dtype, columns=(ENDS,) * count), rows, -1)
        for it in (ends, of_ends)
    ]
    picked = each_block(pick_neighbours, of_chunks, of_ends.dtype, columns=(NEIGHBOURS * count,))
    return recut(picked, -1, NEIGHBOURS)


def strips(width: int) -> int:
    return math.ceil(width / STRIP)


def divided(width: int, most: int) -> tuple[int, ...]:
    """A chunk's width, as even windows of no more than `most` strips."""
    count = math.ceil(strips(width) / most)
    return between([*(strips(width) * index // count * STRIP for index in range(count)), width])


def pack_targets(library: NumPy, rest: Any, targets: Any, _: Any, cells: np.ndarray) -> np.ndarray:
    bits = np.empty((*cells.shape[:-1], strips(cells.shape[-1])), np.uint32)
    _core.pack_targets(
        library.site, library.source(Raster(cells, *rest)), targets, library.lend(bits)
    )
    return bits


def find_ends(starts: dict[int, int], windows: dict[int, Any], at: Any, bits: np.ndarray) -> Any:
    """For each row of each window, the raster's columns of its first and last target, or -1."""
    start, ends = starts[at[1]], []
    for left, right in pairwise(edges(map(strips, windows[start]))):
        words = bits[..., left:right]
        first = (words != 0).argmax(-1, keepdims=True)
        last = right - left - 1 - (words != 0)[..., ::-1].argmax(-1, keepdims=True)
        low, high = (np.take_along_axis(words, strip, -1) for strip in (first, last))
        for strip, word in ((first, low & -low), (last, high)):
            highest_bit = np.frexp(word.astype(float))[1] - 1
            ends.append(np.where(word != 0, start + (left + strip) * STRIP + highest_bit, -1))
    return np.concatenate(ends, -1, dtype=np.int32)


def values_at(starts: dict[int, int], at: Any, ends: np.ndarray, cells: np.ndarray) -> np.ndarray:
    return np.take_along_axis(np.ma.getdata(cells), np.maximum(ends - starts[at[1]], 0), -1)


def pick_neighbours(_: Any, ends: np.ndarray, of_ends: np.ndarray) -> np.ndarray:
    """From something of each window's ends, that of its neighbours; or -1 where it has none."""
    count = ends.shape[-1] // ENDS
    windows, is_occupied = np.arange(count, dtype=np.int32), ends[..., ::ENDS] >= 0
    # The nearest occupied window up to each one, and from each one on.
    behind = np.maximum.accumulate(np.where(is_occupied, windows, -1), -1)
    ahead = np.minimum.accumulate(np.where(is_occupied, windows, count)[..., ::-1], -1)[..., ::-1]
    picks = np.full((*is_occupied.shape, NEIGHBOURS), -1, np.int32)
    picks[..., 0], picks[..., 3] = ENDS * ahead[..., :1], ENDS * behind[..., -1:] + 1
    picks[..., 1:, 1], picks[..., :-1, 2] = ENDS * behind[..., :-1] + 1, ENDS * ahead[..., 1:]
    # Both ways of having none point at this.
    none = np.full((*ends.shape[:-1], 1), -1).astype(of_ends.dtype)
    picks = picks.reshape(*ends.shape[:-1], -1)
    return np.take_along_axis(np.concatenate([of_ends, none], -1), picks, -1)


def outermost(at: Any, ends: np.ndarray, of_ends: np.ndarray) -> np.ndarray:
    """The ends of all these windows together."""
    return pick_neighbours(at, ends, of_ends)[..., [0, 3]]


def pick_within(
    at: Any, ends: np.ndarray, of_ends: np.ndarray, around: np.ndarray, of_around: np.ndarray
) -> np.ndarray:
    """As `pick_neighbours`, where all that lies on each side of a chunk is one more window."""
    # A side has targets if it has a nearest one.
    around = around[..., [1, 1, 2, 2]]
    ends, of_ends = (
        np.concatenate([sides[..., :ENDS], own, sides[..., ENDS:]], -1)
        for own, sides in ((ends, around), (of_ends, of_around))
    )
    return pick_neighbours(at, ends, of_ends)[..., NEIGHBOURS:-NEIGHBOURS]


def measure_window(
    library: NumPy,
    search: Search,
    size: tuple[int, int],
    widths: dict[int, int],
    may_lack_targets: bool,
    at: tuple[int, int],
    bits: np.ndarray,
    neighbours: np.ndarray,
    cells: Any = None,
    their_values: Any = None,
) -> list[Any]:
    if not may_lack_targets and (neighbours < 0).all():
        raise ValueError(search.no_targets())
    start, width = at[1], widths[at[1]]

    def measure(out: tuple[object, ...]) -> None:
        lent = (library.source(Raster(array)) for array in (bits, neighbours))
        _core.proximity_part(library.site, search.options, (size, at), next(lent), next(lent), out)

    distances, nearest, bearings = measured(library, (*bits.shape[:-1], width), search, measure)
    if search.spare is None:
        return [distances, None, bearings]
    # A target is in the window, or is one of its row's neighbours, which are put after it.
    rows, columns = np.divmod(nearest, size[1])
    is_outside = (columns < start) | (columns >= start + width)
    theirs = neighbours.reshape(-1, NEIGHBOURS)[rows[is_outside]]
    columns[is_outside] = start + width + (theirs == columns[is_outside, None]).argmax(-1)
    table = np.concatenate([np.ma.getdata(cells), their_values], -1)
    indices = np.where(nearest < 0, -1, rows * table.shape[-1] + columns - start)
    return [distances, look_up(library, table, indices, search.spare), bearings]


def select(index: int, _: Any, results: list[Any]) -> Any:
    return results[index]
