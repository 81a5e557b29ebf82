"""Distances from one origin."""

import math
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np

from . import _core
from ._add import FLOAT32, converted, floats, missing_cells
from ._input import Inputs, Kind, for_datasets
from ._libraries import NumPy, Raster
from ._options import Options, number, pair
from ._place import Place


class Slant(NamedTuple):
    # The elevations' nodata, scale and offset.
    rest: tuple[Any, ...]
    z_scale: float
    height: float
    origin_elevation: float | None


@for_datasets
def distance(
    cells: Any,
    /,
    *,
    origin: tuple[float, float] | None = None,
    from_lonlat: tuple[float, float] | None = None,
    from_cell: tuple[float, float] | None = None,
    keep_nodata: bool = False,
    slant: bool = False,
    height: float | None = None,
    origin_elevation: float | None = None,
    z_scale: float | None = None,
    **options: Unpack[Options],
) -> Any:
    """Measures from one origin to the centre of every cell: on a grid in degrees, along geodesics.

    Parameters
    ----------
    cells
        The grid to measure. Its values are read only for `keep_nodata` and `slant`.
    origin, from_lonlat, from_cell
        The origin as (x, y), as (longitude, latitude), or as (column, row) counted from 0. It may
        lie outside. By default it is the centre cell.
    keep_nodata
        Leave missing cells missing.
    slant
        Measure the straight line in space, with the cells as elevations.
    height, origin_elevation
        For that, metres from the ground up to the origin; or else its own elevation.
    z_scale
        Metres in one unit of the elevations. By default as a DataArray says, or 1.
    **options
        See `Options`.

    Returns
    -------
    Metres, as float32.

    Examples
    --------
    >>> import numpy as np, rasterkern as rk
    >>> rk.distance(np.zeros((2, 2)), from_cell=(0, 0), cell_size=(30, 40))
    array([[ 0., 30.],
           [40., 50.]], dtype=float32)
    """
    given = Inputs([cells], options)
    library, (raster,), shape, place = given.library, given.rasters, given.shape(), given.place()
    kind = Kind("distance", "metre" if place.is_in_metres else None)
    if not slant and (height, origin_elevation, z_scale) != (None, None, None):
        raise ValueError("`height`, `origin_elevation` and `z_scale` need `slant=True`.")
    if 0 in shape:
        return given.hand_out(
            converted(library, Raster(library.empty(shape, FLOAT32)), given.dtype), kind
        )
    cell = origin_cell(given, place, origin, from_lonlat, from_cell)
    place.check_stretch(shape)

    line, arrays = None, []
    if slant:
        line, arrays = slant_of(given, place, height, origin_elevation, z_scale), [raster.cells]
        if origin_elevation is None:
            arrays.append(ground(library, raster, cell))
    if library.is_lazy:
        from ._dask.blocks import blank, each_block

        measure_block = partial(measure_like, library.worker, place.core, cell, line, shape[-2:])
        metres = each_block(measure_block, [blank(raster.cells), *arrays], FLOAT32)
    else:
        metres = measure_like(
            library, place.core, cell, line, shape[-2:], (0, 0), raster.cells, *arrays
        )
    if keep_nodata and not slant:
        metres = library.replace(metres, missing_cells(library, raster), math.nan)
    return given.hand_out(
        converted(library, floats(metres, keep_nodata or slant), given.dtype), kind
    )


def origin_cell(
    given: Inputs, place: Place, origin: Any, from_lonlat: Any, from_cell: Any
) -> tuple[float, float]:
    """The origin's column and row."""
    size = given.shape()[-2:]
    if (origin is not None) + (from_lonlat is not None) + (from_cell is not None) > 1:
        raise ValueError("Pass only one of `origin`, `from_lonlat` and `from_cell`.")
    if from_cell is not None:
        cell = pair(from_cell, "from_cell", "column, row")
        return given.labels.oriented(cell) if given.labels else cell
    if from_lonlat is not None:
        origin = place.from_lonlat(pair(from_lonlat, "from_lonlat", "longitude, latitude"))
    if origin is None:
        return size[1] // 2, size[0] // 2
    if place.transform is None:
        raise ValueError("`origin` needs coordinates; pass `from_cell`, or give the array a grid.")
    return _core.locate(place.own, size, pair(origin, "origin", "x, y"))


def slant_of(given: Inputs, place: Place, height: Any, elevation: Any, z_scale: Any) -> Slant:
    if place.counts_cells:
        raise ValueError("`slant` needs metres, like the elevations; pass `cell_size`.")
    if height is not None and elevation is not None:
        raise ValueError("Pass only one of `height` and `origin_elevation`.")
    return Slant(
        given.rasters[0][1:],
        given.z_scale(place, z_scale, given.labels and given.labels.data) or 1.0,
        number(0 if height is None else height, "height"),
        None if elevation is None else number(elevation, "origin_elevation"),
    )


def ground(library: NumPy, raster: Raster, cell: tuple[float, float]) -> Any:
    """The cell under the origin, in each raster."""
    places = []
    for at, size in zip(cell[::-1], raster.cells.shape[-2:], strict=True):
        if not -0.5 <= at <= size - 0.5:
            raise ValueError("The origin is outside the raster; pass `origin_elevation`.")
        nearest = min(math.floor(at + 0.5), size - 1)
        places.append(slice(nearest, nearest + 1))
    return converted(library, raster._replace(cells=raster.cells[..., *places]), FLOAT32).cells


def measure_like(
    library: NumPy,
    place: Any,
    cell: tuple[float, float],
    line: Slant | None,
    size: tuple[int, ...],
    at: tuple[int, int],
    like: Any,
    elevations: Any = None,
    grounds: Any = None,
) -> Any:
    """The distances for a part of a raster that has the shape of `like`."""
    slant, out = None, library.empty(tuple(like.shape), FLOAT32)
    if line is not None:
        origins = [line.origin_elevation or 0.0] * math.prod(like.shape[:-2])
        if grounds is not None:
            metres = (np.array(grounds.tolist()).ravel() * line.z_scale).astype(FLOAT32)
            if not np.isfinite(metres).all():
                raise ValueError("The origin is on a missing cell; pass `origin_elevation`.")
            origins = [float(ground) + line.height for ground in metres]
        slant = library.source(Raster(elevations, *line.rest)), line.z_scale, origins
    _core.distance(library.site, place, cell, (size, at), slant, library.lend(out))
    return library.written(out)
