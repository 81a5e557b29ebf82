"""Slope, aspect and hillshade, by Horn's method."""

from functools import partial
from typing import Any, Unpack

import numpy as np

from . import _core
from ._add import FLOAT32, converted, floats
from ._input import Inputs, Kind, for_datasets
from ._libraries import NumPy, Raster
from ._options import Options, number

KINDS = {
    "degrees": Kind("slope", "degree"),
    "percent": Kind("slope", "percent"),
    "aspect": Kind("aspect", "degree"),
    "hillshade": Kind("hillshade"),
}


@for_datasets
def slope(
    cells: Any,
    /,
    *,
    percent: bool = False,
    z_scale: float | None = None,
    **options: Unpack[Options],
) -> Any:
    """Measures the steepness of each cell. One at a border or beside a void gets a value too.

    Parameters
    ----------
    cells
        Elevations.
    percent
        Give the rise in percent, rather than the angle.
    z_scale
        Metres in one unit of the elevations. By default as a DataArray says, or its CRS's unit.
    **options
        See `Options`.

    Returns
    -------
    Degrees or percent, as float32.

    Examples
    --------
    >>> import rasterkern as rk
    >>> rk.slope([[0, 8, 16]], cell_size=16, percent=True)
    array([[50., 50., 50.]], dtype=float32)
    """
    return measured("percent" if percent else "degrees", cells, z_scale, options)


@for_datasets
def aspect(cells: Any, /, **options: Unpack[Options]) -> Any:
    """Finds the bearing of the way down at each cell. A bare array's first row is its north.

    Parameters
    ----------
    cells
        Elevations.
    **options
        See `Options`.

    Returns
    -------
    Degrees clockwise from north, as float32, and NaN where the ground is level.

    Examples
    --------
    >>> import rasterkern as rk
    >>> rk.aspect([[9, 5, 5, 5, 9]])
    array([[ 90.,  90.,  nan, 270., 270.]], dtype=float32)
    """
    return measured("aspect", cells, 1, options)


@for_datasets
def hillshade(
    cells: Any,
    /,
    *,
    azimuth: float = 315,
    altitude: float = 45,
    z_factor: float = 1,
    z_scale: float | None = None,
    **options: Unpack[Options],
) -> Any:
    """Shades the relief. Nothing casts a shadow.

    Parameters
    ----------
    cells
        Elevations.
    azimuth, altitude
        Where the light is, in degrees clockwise from north and above the horizon.
    z_factor
        What the relief is exaggerated by.
    z_scale
        As for `slope`.
    **options
        See `Options`.

    Returns
    -------
    Grey levels from 1 to 255, as uint8, and 0 where a cell is missing.

    Examples
    --------
    >>> import rasterkern as rk
    >>> rk.hillshade([[0, 30, 60]], cell_size=30, azimuth=270)
    array([[255, 255, 255]], dtype=uint8)
    """
    named = {"azimuth": azimuth, "altitude": altitude, "z_factor": z_factor}
    shading = tuple(number(value, name) for name, value in named.items())
    return measured("hillshade", cells, z_scale, options, shading)


def measured(
    relief: str, cells: Any, z_scale: Any, options: Options, shading: Any = (0, 0, 1)
) -> Any:
    given = Inputs([cells], options)
    library, (raster,), shape, place = given.library, given.rasters, given.shape(), given.place()
    run = relief, shading, given.heights_unit(place, z_scale, cells), place.core
    dtype = np.dtype(np.uint8) if relief == "hillshade" else FLOAT32
    if 0 in shape:
        result = library.empty(shape, dtype)
    elif library.is_lazy:
        from ._dask.terrain import measure_lazily

        _core.check_terrain(run, shape[-2:])
        measure_block = partial(measure, library.worker, run, shape[-2:], dtype, ())
        result = measure_lazily(measure_block, converted(library, raster, FLOAT32).cells, dtype)
    else:
        result = measure(library, run, shape[-2:], dtype, raster[1:], (0, 0), raster.cells)
    place.check_stretch(shape)
    result = floats(result, True) if dtype == FLOAT32 else Raster(result, 0)
    return given.hand_out(converted(library, result, given.dtype), KINDS[relief])


def measure(
    library: NumPy, run: Any, size: Any, dtype: Any, rest: Any, at: Any, heights: Any
) -> Any:
    """For a part of a raster. `rest` is the heights' nodata, scale and offset."""
    source, out = library.source(Raster(heights, *rest)), library.empty(tuple(heights.shape), dtype)
    _core.terrain(library.site, run, (size, at), source, library.lend(out))
    return library.written(out)
