"""Filling voids."""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np

from . import _core
from ._add import converted
from ._input import SAME, Inputs, for_datasets, on_grid
from ._libraries import NumPy, Raster
from ._options import Options, choice, count, number


class Filling(NamedTuple):
    place: Any
    size: tuple[int, ...]
    method: str
    tolerance: float | None
    enclosed_only: bool
    max_distance: float | None
    memory: int | None
    may_be_empty: bool
    borrows: bool


@for_datasets
def fill(
    cells: Any,
    /,
    *,
    from_: Any = None,
    method: Literal["smooth", "laplace", "nearest"] = "smooth",
    tolerance: float | None = None,
    enclosed_only: bool = False,
    max_distance: float | str | None = None,
    memory: int | None = None,
    **options: Unpack[Options],
) -> Any:
    """Gives values to missing cells, such as an elevation model's voids. The others keep theirs.

    Parameters
    ----------
    cells
        The raster with voids.
    from_
        A second model on the same grid. Voids take its shape, shifted to meet their rims.
    method
        "smooth" is a thin plate, which carries slopes on. "laplace" stays within the rim's range.
        "nearest" copies the nearest valid cell, as class codes need.
    tolerance
        How far a cell may be from the exact surface. By default 0.01.
    enclosed_only
        Leave the voids that touch the border.
    max_distance
        Leave the cells that are farther than this, such as 500 or "2km", from a valid one.
    memory
        The bytes that one void may take. By default what the machine has, or on a Dask worker a
        thread's share of half its limit.
    **options
        See `Options`.

    Returns
    -------
    The raster in its own type. Filled integers are rounded.

    Examples
    --------
    >>> import numpy as np, rasterkern as rk
    >>> rk.fill(np.array([[10, 20, -1, -1, 50, 60]]), nodata=-1)
    array([[10, 20, 30, 40, 50, 60]])
    """
    given = Inputs([cells] if from_ is None else [cells, from_], options)
    library, raster, shape, place = given.library, given.rasters[0], given.shape(), given.place()
    other = None if from_ is None else on_grid(given.rasters[1], "from_", shape)
    if given.dtype is not None and given.dtype != library.dtype(raster.cells):
        is_nan = raster.nodata is None and library.dtype(raster.cells).kind == "f"
        raster = converted(
            library, raster._replace(nodata=math.nan) if is_nan else raster, given.dtype
        )
    if library.dtype(raster.cells).kind == "b" and method != "nearest":
        raise TypeError("Nothing lies between two booleans; pass `dtype`, such as float32.")
    filling = Filling(
        place.core,
        shape[-2:],
        choice(method, "method", ("smooth", "laplace", "nearest")),
        None if tolerance is None else number(tolerance, "tolerance"),
        bool(enclosed_only),
        place.length(max_distance, "max_distance"),
        None if memory is None else count(memory, "memory", 1),
        math.prod(shape[:-2]) > 1,
        other is not None,
    )
    if 0 in shape:
        result = library.empty(shape, library.dtype(raster.cells))
    elif library.is_lazy:
        from ._dask.fill import fill_lazily

        result = fill_lazily(library, raster, other, filling)
    else:
        lent = None if other is None else library.source_like(other, shape)
        result = filled(
            library, raster, lambda cells, out: _core.fill(library.site, filling, cells, lent, out)
        )
    nodata = None if library.dtype(result).kind == "f" else raster.nodata
    return given.hand_out(Raster(result, nodata, *raster[2:]), SAME)


def filled(library: NumPy, raster: Raster, write: Callable[[Any, Any], None]) -> Any:
    """Has `write` fill a new array from the raster. Masked integers get a mask of their own."""
    cells, dtype = raster.cells, library.dtype(raster.cells)
    out = library.empty(tuple(cells.shape), dtype)
    if dtype.kind == "f" or not library.is_masked(cells):
        write(library.source(raster), (library.lend(out), None))
        return library.written(out)
    valid = np.logical_not(np.ma.getmaskarray(cells), order="C")
    if raster.nodata is not None:
        valid &= cells.data != raster.nodata
    write(library.source(raster), (library.lend(out), library.lend(valid)))
    return np.ma.masked_array(out, ~valid, fill_value=cells.fill_value)
