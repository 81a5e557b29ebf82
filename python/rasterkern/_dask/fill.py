"""Filling voids, up a tree of regions and down again.

A chunk solves the voids that lie within it, and passes on the others' outlines and rims. Four
regions make a larger one, which does the same. Each chunk then takes what those have solved.
"""

import itertools
import operator
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from .. import _core
from .._add import FLOAT64, converted
from .._fill import Filling, filled
from .._libraries import NumPy, Raster
from .blocks import edges, merged, one_by_one, rechunked, recut, worker_memory

# A smaller chunk would be little but its frame.
LEAST_SIDE = 8


def fill_lazily(library: NumPy, raster: Raster, other: Raster | None, filling: Filling) -> Any:
    _core.check_fill(filling)
    chunks = raster.cells.chunks
    cells = recut(one_by_one(raster.cells), *(merged(axis, LEAST_SIDE) for axis in chunks[-2:]))
    rows, columns = (edges(axis) for axis in cells.chunks[-2:])
    shared = library.worker, filling, raster[1:]
    arrays = [cells]
    if other is not None:
        values = da.broadcast_to(converted(library, other, FLOAT64).cells, cells.shape)
        arrays.append(rechunked(values, cells.chunks))
    token = tokenize(*arrays, *shared)
    settled, patched, rest, name = (
        f"fill-{it}-{token}" for it in ("settle", "patch", "rest", "apply")
    )
    levels = (max(cells.numblocks[-2:]) - 1).bit_length() + 1

    graph: dict[Any, Any] = {}
    for plane, level in itertools.product(np.ndindex(cells.shape[:-2]), range(levels)):
        # A region of this level has so many chunks along a side.
        side = 1 << level
        for i, j in itertools.product(
            range(0, len(rows) - 1, side), range(0, len(columns) - 1, side)
        ):
            at, key = (rows[i], columns[j]), (*plane, level, i, j)
            size = rows[i:][: side + 1][-1] - at[0], columns[j:][: side + 1][-1] - at[1]
            if level == 0:
                chunk, *others = ((array.name, *plane, i, j) for array in arrays)
                graph[settled, *key] = (partial(settle_chunk, *shared, at, size), chunk, *others)
                above = [
                    (patched, *plane, it, i >> it << it, j >> it << it) for it in range(levels)
                ]
                graph[name, *plane, i, j] = (partial(patch_chunk, *shared, at), chunk, above)
            else:
                corners = itertools.product((i, i + side // 2), (j, j + side // 2))
                parts = [(rest, *plane, level - 1, *corner) for corner in corners]
                settle_region = partial(settle, library.worker, filling, at, size)
                graph[settled, *key] = (settle_region, [part for part in parts if part in graph])
            graph[patched, *key] = (operator.itemgetter(0), (settled, *key))
            graph[rest, *key] = (operator.itemgetter(1), (settled, *key))

    layers = HighLevelGraph.from_collections(name, graph, arrays)
    meta = np.asarray(cells._meta) if cells.dtype.kind == "f" else cells._meta
    return rechunked(da.Array(layers, name, cells.chunks, meta=meta), chunks)


def settle(library: NumPy, filling: Filling, at: Any, size: Any, parts: list[Any]) -> Any:
    filling = filling._replace(memory=filling.memory or worker_memory())
    try:
        return _core.fill_settle(library.site, filling, parts, at, size)
    except MemoryError as error:
        raise MemoryError(
            f"{error} One task solves a whole void, so give the workers more memory or fewer "
            "threads, or leave a void at the border with `enclosed_only`."
        ) from None


def settle_chunk(
    library: NumPy, filling: Filling, rest: Any, at: Any, size: Any, cells: Any, other: Any = None
) -> Any:
    lent = None if other is None else library.source(Raster(other))
    voids = _core.fill_survey(library.site, filling, library.source(Raster(cells, *rest)), lent, at)
    return settle(library, filling, at, size, [voids])


def patch_chunk(
    library: NumPy, filling: Filling, rest: Any, at: Any, cells: Any, patches: Any
) -> Any:
    def write(chunk: Any, out: Any) -> None:
        _core.fill_apply(library.site, filling, chunk, at, patches, out)

    return filled(library, Raster(cells, *rest), write)
