"""Costs in strips of whole rows, each lowered again until no row between two of them changes.

How many rounds that takes depends on the cells, so they run at once, and the strips are persisted.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from .. import _core
from .._add import FLOAT32
from .._cost import Land, Wanted
from .._libraries import NumPy, Raster
from .._place import warn
from .blocks import edges, merged, meta, rechunked

HALO = _core.COST_HALO
LEAST_ROWS = 32


class Strip(NamedTuple):
    """What a task needs to know, but for the arrays."""

    library: NumPy
    rules: Any
    # Its rasters have no cells.
    land: Land
    own: tuple[int, int]

    def lent(self, blocks: list[Any]) -> tuple[Any, ...]:
        return self.land.with_cells(blocks).lent(self.library)

    @property
    def shape(self) -> tuple[int, int]:
        return self.own[1] - self.own[0], self.rules[1][1]

    def without_halo(self, cells: np.ndarray) -> np.ndarray:
        return cells[min(self.own[0], HALO) :][: self.shape[0]].copy()

    def start(self, blocks: list[Any]) -> tuple[np.ndarray, list[int]]:
        (height, width), (first, end) = self.rules[1], self.own
        costs = np.empty((min(end + HALO, height) - max(first - HALO, 0), width))
        site, lent = self.library.site, self.library.lend(costs)
        census = _core.cost_start(site, self.rules, self.lent(blocks), self.own, lent)
        return self.without_halo(costs), census

    def lower(self, blocks: list[Any], *rows: np.ndarray) -> np.ndarray:
        costs, site = np.concatenate(rows), self.library.site
        _core.cost_lower(site, self.rules, self.lent(blocks), self.own, self.library.lend(costs))
        return self.without_halo(costs)

    def trace(self, wanted: Wanted, blocks: list[Any], costs: Any, *rows: np.ndarray) -> list[Any]:
        """Values, bearings, paths and labels. `rows` are those of the labels so far."""
        library, labels = self.library, np.concatenate(rows) if rows else None
        lent_labels = None if labels is None else library.lend(labels)
        state = library.source(Raster(np.concatenate(costs))), lent_labels
        arrays, lent = wanted.arrays(library, self.shape)
        trails = _core.cost_trace(
            library.site, self.rules, self.lent(blocks), self.own, state, lent
        )
        return [*arrays, trails, None if labels is None else self.without_halo(labels)]


def rims_of(cells: np.ndarray) -> list[np.ndarray]:
    return [cells[:HALO].copy(), cells[-HALO:].copy()]


def narrowed(costs: np.ndarray) -> np.ndarray:
    return np.where(costs < math.inf, costs, math.nan).astype(FLOAT32)


class Plane:
    """Persisted strips, whose first and last rows are known here."""

    def __init__(self, strips: list[Any]) -> None:
        self.strips = list(dask.persist(*strips))
        self.rims = list(dask.compute(*map(dask.delayed(rims_of), self.strips)))

    def with_halo(self, index: int) -> list[Any]:
        above = [rim[1] for rim in self.rims[max(index - 1, 0) : index]]
        return [*above, self.strips[index], *(rim[0] for rim in self.rims[index + 1 : index + 2])]

    def settle(self, step: Callable[[int, list[Any]], Any]) -> None:
        """Replaces strips by what `step` makes of them, until none has news for another."""
        waiting = list(range(len(self.strips)))
        while waiting:
            new, woken = Plane([step(it, self.with_halo(it)) for it in waiting]), set()
            for index, strip, rims in zip(waiting, new.strips, new.rims, strict=True):
                for side, row, neighbour in (0, 0, index - 1), (1, -1, index + 1):
                    if not np.array_equal(rims[side][row], self.rims[index][side][row]):
                        woken.add(neighbour)
                self.strips[index], self.rims[index] = strip, rims
            waiting = sorted(woken - {-1, len(self.strips)})


def accumulate_in_strips(library: NumPy, rules: Any, land: Land, wanted: Wanted, shape: Any) -> Any:
    (height, width), task = shape[-2:], dask.delayed
    arrays = [it and it.cells.reshape(height, width) for it in land.rasters]
    chunks = next(it for it in arrays if it is not None).chunks
    rows = max(max(chunks[0]) * max(chunks[1]) // width, LEAST_ROWS)
    owns = list(pairwise(edges(merged(da.core.normalize_chunks(rows, (height,))[0], HALO))))
    strips = [Strip(library.worker, rules, land.with_cells([None] * 4), own) for own in owns]

    def block(array: Any, own: tuple[int, int]) -> Any:
        part = rechunked(array[max(own[0] - HALO, 0) : own[1] + HALO], -1)
        return part.to_delayed(optimize_graph=False).item()

    blocks = [[None if it is None else block(it, own) for it in arrays] for own in owns]
    blocks = list(dask.persist(*map(task(list), blocks)))
    started = dask.persist(
        *(task(it.start)(cells) for it, cells in zip(strips, blocks, strict=True))
    )
    for warning in _core.cost_check(rules, list(dask.compute(*(it[1] for it in started)))):
        warn(warning)
    costs = Plane([it[0] for it in started])
    del started
    costs.settle(lambda index, rows: task(strips[index].lower)(blocks[index], *rows))

    def trace(wanted: Wanted, index: int, labels: Any = ()) -> Any:
        return task(partial(strips[index].trace, wanted))(
            blocks[index], costs.with_halo(index), *labels
        )

    def joined(parts: Any, dtype: Any) -> Any:
        pairs = zip(parts, strips, strict=True)
        whole = da.concatenate(
            [da.from_delayed(it, strip.shape, meta=meta(2, dtype)) for it, strip in pairs]
        )
        return rechunked(whole, chunks).reshape(shape)

    indices, values, bearings = range(len(strips)), None, None
    if wanted.values:
        labelling = Wanted(wanted.values)
        labels = Plane([task(np.zeros)((it.shape[0], 2 * width), np.uint64) for it in strips])
        labels.settle(lambda index, rows: trace(labelling, index, rows)[3])
        values = joined(
            [trace(labelling, it, labels.with_halo(it))[0] for it in indices], wanted.values[0]
        )
    if wanted.has_bearings:
        bearings = joined([trace(Wanted(has_bearings=True), it)[1] for it in indices], FLOAT32)
    trails = wanted.trails
    while unfinished := [vertices[-1][1] for vertices, *_, is_done in trails if not is_done]:
        index = next(index for index in indices if unfinished[0] < owns[index][1])
        trails = trace(Wanted(trails=trails), index)[2].compute()
    return joined(map(task(narrowed), costs.strips), FLOAT32), values, bearings, trails
