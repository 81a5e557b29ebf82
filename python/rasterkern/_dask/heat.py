"""Heat, in rounds of many steps. Each starts from chunks with a halo of a cell for each step."""

import math
from functools import partial
from itertools import pairwise
from typing import Any

import dask.array as da
import numpy as np

from .. import _core
from .._add import FLOAT32, FLOAT64, converted
from .._heat import Run, Scene
from .._libraries import NumPy, Raster
from .blocks import (
    each_block,
    edges,
    halo,
    merged,
    one_by_one,
    rechunked,
    recut,
    with_halo,
    worker_memory,
)

# `auto` judges squares of this side, so chunks start at their corners, and none is smaller.
SQUARE = 32
# The halo is this fraction of a chunk's side, which adds a quarter to the work.
SIDES_PER_HALO = 16
# The steps that the kernels take in one trip through memory.
STEPS_AT_ONCE = 16
# Beyond these, Dask would take longer over the graph than anybody would wait.
MOST_ROUNDS, MOST_BLOCKS = 1000, 1_000_000


def diffuse_lazily(library: NumPy, scene: Scene, run: Run, stops: list[int], dtype: Any) -> Any:
    """The temperatures after each of `stops` steps, along a new first dimension."""
    like, precision, is_steady = scene.start.cells, run.precision, run.is_steady
    size, steps = like.shape[-2:], stops[-1]
    rows, columns = squarish(like.chunks[-2:], SQUARE if precision == "auto" else 1)
    if is_steady:
        rows, columns = ((side,) for side in size)
    sides = [max(axis) for axis in (rows, columns) if len(axis) > 1]
    depth = max(min(sides, default=0) // SIDES_PER_HALO // STEPS_AT_ONCE, 1) * STEPS_AT_ONCE
    depth = depth if sides else max(steps, 1)
    rounds = max(math.ceil(steps / depth), len(stops))
    blocks = math.prod(like.shape[:-2]) * len(rows) * len(columns)
    if rounds > min(MOST_ROUNDS, max(MOST_BLOCKS // blocks, 1)):
        raise ValueError(
            f"{steps} steps take {rounds} rounds on {blocks} chunks, which is too many for Dask; "
            "use larger chunks or fewer steps."
        )

    def decoded(raster: Raster, dtype: Any) -> Any:
        values = da.broadcast_to(converted(library, raster, dtype).cells, like.shape)
        return recut(one_by_one(values), rows, columns)

    wide = FLOAT64 if precision == "f64" else FLOAT32
    state, *fixed = (
        decoded(raster, dtype)
        for raster, dtype in zip(scene, (wide, wide, FLOAT32), strict=True)
        if raster is not None
    )
    has = [it is not None for it in scene]
    tasks = Tasks(library.worker, run, Chunks(rows, columns, run.wrap), has)
    suits = da.from_array(np.full((1,) * like.ndim, precision == "f32"))
    if precision == "auto":
        counts = (1,) * len(rows), (1,) * len(columns)
        verdicts = each_block(tasks.suits_f32, with_halo([state, *fixed], SQUARE), bool, *counts)
        suits = verdicts.all((-2, -1), keepdims=True)

    fixed, frames = with_halo(fixed, depth, run.wrap), []
    kept = FLOAT32 if precision == "f32" else FLOAT64
    for begun, stop in pairwise([0, *stops]):
        # Even without steps there is a round, which applies the sources.
        for done in range(begun, max(stop, begun + 1), depth):
            advance = partial(tasks.advance, depth, min(depth, stop - done), kept)
            arrays = [*with_halo([state], depth, run.wrap), suits, *fixed]
            state = each_block(advance, arrays, kept, rows, columns)
        frames.append(rechunked(state.astype(dtype), like.chunks))
    return da.stack(frames)


def greatest_in_chunks(library: NumPy, diffusivity: Raster, wrap: bool) -> float:
    """Computes the greatest diffusivity between two neighbours."""
    values = one_by_one(converted(library, diffusivity, FLOAT32).cells)
    rows, columns = values.chunks[-2:]
    look = partial(greatest_in_chunk, library.worker, Chunks(rows, columns, wrap))
    counts = (1,) * len(rows), (1,) * len(columns)
    return float(each_block(look, with_halo([values], 1, wrap), float, *counts).max())


def greatest_in_chunk(library: NumPy, chunks: "Chunks", index: Any, cells: Any) -> np.ndarray:
    part, lent = chunks.part(chunks.corner(index), 1), library.source(Raster(cells))
    own = _core.greatest_diffusivity(library.site, part, lent, chunks.each_wraps)
    return np.full((1,) * cells.ndim, own)


def squarish(chunks: Any, multiple: int) -> list[tuple[int, ...]]:
    """Chunks much like these, with room for a halo. Thin ones become squares of their area."""
    sides = [max(axis) for axis in chunks]
    side = max(math.isqrt(math.prod(sides)), SQUARE)
    if any(len(axis) > 1 and max(axis) < side / 4 for axis in chunks):
        chunks = da.core.normalize_chunks(side, [sum(axis) for axis in chunks])
    return [merged(axis, max(max(axis) // 4, SQUARE), multiple) for axis in chunks]


class Chunks:
    """Where a raster's chunks lie."""

    def __init__(self, rows: Any, columns: Any, wrap: bool) -> None:
        self.edges, self.wrap = [edges(rows), edges(columns)], wrap
        # Several columns of chunks wrap by their halos instead.
        self.each_wraps = wrap and len(columns) == 1

    def corner(self, index: Any) -> list[int]:
        return [axis[number] for number, axis in zip(index, self.edges, strict=True)]

    def halo(self, at: Any, depth: int) -> tuple[int, int, int, int]:
        return halo(self.edges, at, depth, self.wrap)

    def part(self, at: Any, depth: int) -> Any:
        (left, _, top, _), size = self.halo(at, depth), [axis[-1] for axis in self.edges]
        return tuple(size), (at[0] - top, (at[1] - left) % size[1])


class Tasks:
    """What is done with a chunk of a run. `has` says which of a scene's rasters come with it."""

    def __init__(self, library: NumPy, run: Run, chunks: Chunks, has: list[bool]) -> None:
        self.library, self.chunks, self.has = library, chunks, has
        self.run = run._replace(wrap=chunks.each_wraps)

    def lend(self, *arrays: np.ndarray) -> Any:
        each = iter(arrays)
        return tuple(self.library.source(Raster(next(each))) if it else None for it in self.has)

    def suits_f32(self, index: Any, *arrays: np.ndarray) -> np.ndarray:
        at, scene = self.chunks.corner(index), self.lend(*arrays)
        suits = _core.heat_suits_f32(
            self.library.site,
            self.run,
            self.chunks.part(at, SQUARE),
            scene,
            self.chunks.halo(at, SQUARE),
        )
        return np.full((1,) * arrays[0].ndim, suits)

    def advance(
        self, depth: int, steps: int, dtype: Any, at: Any, start: Any, suits: Any, *fixed: Any
    ) -> np.ndarray:
        if self.run.is_steady:
            check_steady(start.size)
        run = self.run._replace(precision="f32" if suits.item() else "f64")
        part, scene, out = (
            self.chunks.part(at, depth),
            self.lend(start, *fixed),
            np.empty_like(start, dtype, "C"),
        )
        _core.heat(self.library.site, run, part, scene, [steps], self.library.lend(out))
        left, right, top, bottom = self.chunks.halo(at, depth)
        return out[..., top : out.shape[-2] - bottom, left : out.shape[-1] - right].copy()


def check_steady(cells: int) -> None:
    needed, available = cells * _core.STEADY_CELL_BYTES, worker_memory()
    if available is not None and needed > available:
        raise MemoryError(
            f"One task solves a whole steady state, which needs {needed >> 20} MiB, and it has "
            f"{available >> 20}; give the workers more memory or fewer threads."
        )
