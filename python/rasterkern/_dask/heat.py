"""Heat, in rounds of many steps. Each starts from chunks with a halo of a cell for each step."""

import math
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from .. import _core
from .._add import FLOAT32, FLOAT64, converted
from .._libraries import NumPy, Raster
from .blocks import each_block, edges, halo, merged, one_by_one, rechunked, recut, with_halo

# `auto` judges squares of this side, so chunks start at their corners, and none is smaller.
SQUARE = 32
# The halo is this fraction of a chunk's side, which adds a quarter to the work.
SIDES_PER_HALO = 16
# The steps that the kernels take in one trip through memory.
STEPS_AT_ONCE = 16
# Beyond these, Dask would take longer over the graph than anybody would wait.
MOST_ROUNDS, MOST_BLOCKS = 1000, 1_000_000


def diffuse_lazily(library: NumPy, scene: list[Raster], run: Any, dtype: np.dtype) -> Any:
    like, precision = scene[0].cells, run[2]
    size, steps = like.shape[-2:], _core.heat_steps(run, like.shape[-2:])
    rows, columns = squarish(like.chunks[-2:], SQUARE if precision == "auto" else 1)
    sides = [max(axis) for axis in (rows, columns) if len(axis) > 1]
    depth = max(min(sides, default=0) // SIDES_PER_HALO // STEPS_AT_ONCE, 1) * STEPS_AT_ONCE
    depth = depth if sides else max(steps, 1)
    rounds, blocks = math.ceil(steps / depth), math.prod(like.shape[:-2]) * len(rows) * len(columns)
    if rounds > min(MOST_ROUNDS, max(MOST_BLOCKS // blocks, 1)):
        raise ValueError(
            f"{steps} steps take {rounds} rounds on {blocks} chunks, which is too many for Dask; "
            "use larger chunks or fewer steps."
        )

    def decoded(raster: Raster) -> Any:
        values = converted(library, raster, FLOAT64 if precision == "f64" else FLOAT32).cells
        return recut(one_by_one(da.broadcast_to(values, like.shape)), rows, columns)

    state, *sources = map(decoded, scene)
    place = Chunks(library.worker, run, size, rows, columns)
    suits = da.from_array(np.full((1,) * like.ndim, precision == "f32"))
    if precision == "auto":
        counts = (1,) * len(rows), (1,) * len(columns)
        verdicts = each_block(place.suits_f32, with_halo([state, *sources], SQUARE), bool, *counts)
        suits = verdicts.all((-2, -1), keepdims=True)

    sources = with_halo(sources, depth)
    for done in range(0, max(steps, 1), depth):
        is_last = done + depth >= steps
        kept = dtype if is_last else FLOAT32 if precision == "f32" else FLOAT64
        advance = partial(place.advance, depth, min(depth, steps - done), kept)
        arrays = [*with_halo([state], depth), suits, *sources]
        state = each_block(advance, arrays, kept, rows, columns)
    return rechunked(state, like.chunks)


def squarish(chunks: Any, multiple: int) -> list[tuple[int, ...]]:
    """Chunks much like these, with room for a halo. Thin ones become squares of their area."""
    sides = [max(axis) for axis in chunks]
    side = max(math.isqrt(math.prod(sides)), SQUARE)
    if any(len(axis) > 1 and max(axis) < side / 4 for axis in chunks):
        chunks = da.core.normalize_chunks(side, [sum(axis) for axis in chunks])
    return [merged(axis, max(max(axis) // 4, SQUARE), multiple) for axis in chunks]


class Chunks:
    """A run's chunks, and what a task does with one."""

    def __init__(self, library: NumPy, run: Any, size: Any, rows: Any, columns: Any) -> None:
        self.library, self.run, self.size = library, run, size
        self.edges = [edges(rows), edges(columns)]

    def lend(self, at: Any, depth: int, start: np.ndarray, sources: Any) -> tuple[Any, Any]:
        left, _, top, _ = halo(self.edges, at, depth)
        held = None if sources is None else self.library.source(Raster(sources))
        return (self.size, (at[0] - top, at[1] - left)), (self.library.source(Raster(start)), held)

    def suits_f32(self, index: Any, start: np.ndarray, sources: Any = None) -> np.ndarray:
        at = [axis[number] for number, axis in zip(index, self.edges, strict=True)]
        part, scene = self.lend(at, SQUARE, start, sources)
        suits = _core.heat_suits_f32(
            self.library.site, self.run, part, scene, halo(self.edges, at, SQUARE)
        )
        return np.full((1,) * start.ndim, suits)

    def advance(
        self,
        depth: int,
        steps: int,
        dtype: Any,
        at: Any,
        start: Any,
        suits: Any,
        sources: Any = None,
    ) -> np.ndarray:
        (part, scene), out = self.lend(at, depth, start, sources), np.empty(start.shape, dtype)
        run = (*self.run[:2], "f32" if suits.item() else "f64")
        _core.heat(self.library.site, run, part, scene, steps, self.library.lend(out))
        (left, right, top, bottom), (height, width) = halo(self.edges, at, depth), out.shape[-2:]
        return out[..., top : height - bottom, left : width - right].copy()
