"""Distances to the nearest target."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Unpack

import numpy as np

from . import _core
from ._add import FLOAT32, converted, floats, missing_cells
from ._calc import tested
from ._input import SAME, Inputs, Kind, for_datasets
from ._libraries import NumPy, Raster
from ._options import Number, Options, number
from ._place import warn

INDEX = np.dtype(np.int64)


class Search(NamedTuple):
    # The place, and any greatest distance.
    options: tuple[Any, float | None]
    targets: list[Number]
    # What stands for the value of no target; None if values are not wanted.
    spare: Number | None
    has_bearings: bool

    def no_targets(self) -> str:
        if not self.targets:
            return "Every cell is 0 or missing; pick the targets with `target_values` or `targets`."
        return f"No cell is {' or '.join(map(str, self.targets))}; check `target_values`."


class Found(NamedTuple):
    distances: Any
    values: Any
    bearings: Any


@for_datasets
def proximity(
    cells: Any,
    /,
    *,
    target_values: Iterable[float] | float | None = None,
    targets: str | None = None,
    max_distance: float | str | None = None,
    fixed_value: float | None = None,
    keep_nodata: bool = False,
    nearest_value: bool = False,
    direction: bool = False,
    **options: Unpack[Options],
) -> Any:
    """Measures from every cell to its nearest target, exactly: in degrees, round the globe.

    Parameters
    ----------
    cells
        The raster that holds the targets.
    target_values
        The values that are targets. By default, every cell is one that is neither 0 nor missing.
    targets
        A test that picks them instead, such as "a > 2000", in the language of `calc`.
    max_distance
        Cells farther than this, such as 500 or "2km", are missing.
    fixed_value
        Stands in place of every distance above zero.
    keep_nodata
        Leave missing cells missing.
    nearest_value
        Also return the nearest target's value.
    direction
        Also return the bearing to it, in degrees clockwise from north.
    **options
        See `Options`.

    Returns
    -------
    Metres, as float32. If more is asked for, a tuple of those, the values and the bearings.

    Examples
    --------
    >>> import numpy as np, rasterkern as rk
    >>> metres, wells = rk.proximity(np.array([[7, 0, 0, 0, 9]]), cell_size=30, nearest_value=True)
    >>> metres
    array([[ 0., 30., 60., 30.,  0.]], dtype=float32)
    >>> wells
    array([[7, 7, 7, 9, 9]])
    """
    given = Inputs([cells], options)
    library, (raster,), shape, place = given.library, given.rasters, given.shape(), given.place()
    listed, limit = targets_of(target_values), place.length(max_distance, "max_distance")
    searched = raster
    if targets is not None:
        if listed:
            raise TypeError("`targets` and `target_values` both pick the targets; pass one.")
        if nearest_value:
            raise TypeError(
                "`nearest_value` does not go with `targets`; pass the values of the targets, and 0 "
                'elsewhere, as from `calc("if(a > 2000, a, 0)", a=cells)`.'
            )
        searched = tested(given, cells, targets)
    spare = spare_value(library, searched, listed) if nearest_value else None
    search = Search((place.core, limit), listed, spare, bool(direction))
    if 0 in shape:
        found = Found(library.empty(shape, FLOAT32), raster.cells, library.empty(shape, FLOAT32))
    elif library.is_lazy:
        from ._dask.proximity import find_lazily

        found = find_lazily(library, searched, search)
    else:
        found = find(library, searched, search)
    place.check_stretch(shape)

    distances, values, bearings = found
    if fixed_value is not None:
        distances = library.replace(distances, distances > 0, number(fixed_value, "fixed_value"))
    if keep_nodata:
        missing = missing_cells(library, raster)
        distances = library.replace(distances, missing, math.nan)
        values = None if spare is None else library.replace(values, missing, spare)
        bearings = library.replace(bearings, missing, math.nan) if direction else None

    kind = Kind("distance", "metre" if place.is_in_metres and fixed_value is None else None)
    can_be_missing = limit is not None or keep_nodata or math.prod(shape[:-2]) > 1
    metres = converted(library, floats(distances, can_be_missing), given.dtype)
    results = [given.hand_out(metres, kind)]
    if spare is not None:
        nodata = spare if can_be_missing and isinstance(spare, int) else None
        results.append(given.hand_out(Raster(values, nodata, *raster[2:]), SAME))
    if direction:
        results.append(given.hand_out(Raster(bearings), Kind("direction", "degree")))
    return results[0] if len(results) == 1 else tuple(results)


def targets_of(values: Any) -> list[Number]:
    if values is None:
        return []
    values = values.tolist() if hasattr(values, "tolist") else values
    listed = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    targets = [number(value, "target_values") for value in listed]
    if not targets:
        raise ValueError("`target_values` is empty; name a value, or leave it out.")
    return targets


def spare_value(library: NumPy, raster: Raster, targets: list[Number]) -> Number:
    match library.dtype(raster.cells).kind:
        case "f":
            return math.nan
        case "b":
            return int(0 in targets)
    return int(_core.spare_value(library.meaning(raster), targets))


def find(library: NumPy, raster: Raster, search: Search) -> Found:
    def measure(out: tuple[object, ...]) -> None:
        _core.proximity(library.site, search.options, library.source(raster), search.targets, out)

    shape = tuple(raster.cells.shape)
    if search.spare is None:
        distances, values, bearings = measured(library, shape, search, measure)
    else:
        with library.with_64_bits():
            distances, nearest, bearings = measured(library, shape, search, measure)
            cells = raster.cells.data if library.is_masked(raster.cells) else raster.cells
            values = look_up(library, cells, nearest, search.spare)
    # Asking a GPU whether it found any would mean waiting for it.
    if library.gpu is None and search.options[1] is None and np.isnan(distances[..., 0, 0]).any():
        if math.prod(shape[:-2]) == 1:
            raise ValueError(search.no_targets())
        warn(f"A raster has no target, so its results are missing. {search.no_targets()}")
    return Found(distances, values, bearings)


def measured(
    library: NumPy,
    shape: tuple[int, ...],
    search: Search,
    measure: Callable[[tuple[object, ...]], None],
) -> list[Any]:
    """Has `measure` fill new arrays: distances, and if wanted the targets' indices and bearings."""
    arrays = [
        library.empty(shape, FLOAT32),
        None if search.spare is None else library.empty(shape, INDEX),
        library.empty(shape, FLOAT32) if search.has_bearings else None,
    ]
    measure(tuple([None if array is None else library.lend(array) for array in arrays]))
    return [None if array is None else library.written(array) for array in arrays]


def look_up(library: NumPy, cells: Any, indices: Any, spare: Number) -> Any:
    """The cells that have these indices in their rasters, or `spare` for a negative one."""
    has_none, flat = indices < 0, (*cells.shape[:-2], -1)
    values = library.take(cells.reshape(flat), library.replace(indices, has_none, 0).reshape(flat))
    return library.replace(values.reshape(indices.shape), has_none, spare)
