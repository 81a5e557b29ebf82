"""The cost of travel, and the cheapest paths."""

import math
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, Unpack, cast

import numpy as np

from . import _core
from ._add import FLOAT32, converted, floats, is_constant
from ._distance import origin_cell
from ._input import SAME, Inputs, Kind, is_labelled
from ._libraries import NumPy, Raster
from ._options import Number, Options, choice, number
from ._place import Place, apply, warn
from ._proximity import spare_value

NUMBERS: np.dtype = np.dtype(np.uint32)


class Path(NamedTuple):
    """The cheapest way from a destination to a source.

    Attributes
    ----------
    vertices
        A row of x and y for each; for an array without a grid, of its column and row.
    cost
        That of the destination.
    length
        Metres on the map.
    """

    vertices: np.ndarray
    cost: float
    length: float


class Land(NamedTuple):
    """A call's inputs. Without rasters, the friction is `uniform` and sources are `listed`."""

    # The friction, the sources, the barriers and the elevation.
    rasters: list[Raster | None]
    uniform: float
    listed: list[list[int]]
    z_scale: float

    def with_cells(self, arrays: Iterable[Any]) -> "Land":
        pairs = zip(self.rasters, arrays, strict=True)
        return self._replace(rasters=[it and it._replace(cells=cells) for it, cells in pairs])

    def lent(self, library: NumPy) -> tuple[Any, ...]:
        friction, sources, barriers, heights = (it and library.source(it) for it in self.rasters)
        elevation = heights and (heights, self.z_scale)
        return friction, self.uniform, sources, self.listed, barriers, elevation


class Wanted(NamedTuple):
    # The values' type, and what stands for none.
    values: tuple[np.dtype, Number] | None = None
    has_bearings: bool = False
    # The paths so far, as `_core` has them.
    trails: tuple[Any, ...] = ()

    def arrays(self, library: NumPy, shape: tuple[int, ...]) -> tuple[list[Any], tuple[Any, ...]]:
        """New ones for values and bearings, and all of this as `_core` takes it."""
        values = self.values and library.empty(shape, self.values[0])
        bearings = library.empty(shape, FLOAT32) if self.has_bearings else None
        lent = (None if it is None else library.lend(it) for it in (bearings, values))
        return [values, bearings], (*lent, self.values[1] if self.values else 0, list(self.trails))


def cost(
    friction: Any,
    /,
    *,
    sources: Any = None,
    origin: Any = None,
    from_lonlat: Any = None,
    from_cell: Any = None,
    method: Literal["smooth", "graph"] = "smooth",
    barriers: Any = None,
    max_cost: float | None = None,
    elevation: Any = None,
    z_scale: float | None = None,
    walk: bool = False,
    towards: bool = False,
    nearest_value: bool = False,
    direction: bool = False,
    to: Any = None,
    to_lonlat: Any = None,
    to_cell: Any = None,
    **options: Unpack[Options],
) -> Any:
    """Accumulates the least cost of travel from any source. On Dask it computes at once.

    Parameters
    ----------
    friction
        The cost of a metre: an array, or a number. A missing or infinite one is a barrier.
    sources
        An array whose cells that are neither 0 nor missing are the sources.
    origin, from_lonlat, from_cell
        Or a place, as for `distance`, or a list of places. Their values count from 1.
    method
        "smooth" travels in any direction, and "graph" to the eight neighbours.
    barriers
        An array whose cells that are neither 0 nor missing cannot be entered.
    max_cost
        Cells that cost more are missing.
    elevation, z_scale
        Heights, along whose surface lengths are measured, and the metres in their unit.
    walk, towards
        Count seconds of walking by Tobler's function, away from the sources or towards them.
    nearest_value
        Also return the cheapest source's value.
    direction
        Also return the bearing to set out on towards it, in degrees clockwise from north.
    to, to_lonlat, to_cell
        Destinations, given as the sources' places are. Also return a list with a `Path` for
        each, or None if it is not reached.
    **options
        See `Options`.

    Returns
    -------
    Costs as float32, with NaN where no way leads. If more is asked for, a tuple of those, the
    values, the bearings and the paths.

    Examples
    --------
    >>> import rasterkern as rk
    >>> rk.cost([[1, 1, 5]], from_cell=(0, 0), cell_size=10)
    array([[ 0., 10., 40.]], dtype=float32)
    """
    if (sources is None) == (origin is None and from_lonlat is None and from_cell is None):
        raise TypeError("Pass one of `sources`, `origin`, `from_lonlat` and `from_cell`.")
    if (elevation is None and (walk or z_scale is not None)) or (towards and not walk):
        raise TypeError("`walk` and `z_scale` need `elevation`, and `towards` needs `walk`.")
    uniform = float(number(friction, "friction")) if is_constant(friction) else None
    if uniform is not None and not 0 <= uniform <= float(np.finfo(FLOAT32).max):
        raise ValueError(f"The friction cannot be {uniform}; pass a finite number of 0 or more.")
    named = [friction if uniform is None else None, sources, barriers, elevation]
    arrays = [it for it in named if it is not None]
    if not arrays:
        raise TypeError("There is no array to give the grid; pass the friction as one.")
    sizes = [array.size if is_labelled(array) else -1 for array in arrays]
    given = Inputs(arrays, options, sizes.index(max(sizes)))
    library, place, size = given.library, given.place(), given.shape()[-2:]
    if 0 in size or any(tuple(it.cells.shape[-2:]) != size for it in given.rasters):
        raise ValueError("The arrays must have cells, and the same rows and columns.")
    if elevation is not None and place.counts_cells:
        raise ValueError("`elevation` needs metres, like its values; pass `cell_size`.")
    shape = np.broadcast_shapes(*(tuple(it.cells.shape) for it in given.rasters))
    method_name = choice(method, "method", ("smooth", "graph"))
    travel = "towards" if towards else "away" if walk else "length"
    limit = None if max_cost is None else number(max_cost, "max_cost")
    rules = place.core, size, method_name, travel, elevation is not None, limit

    starts = cells_of(given, place, rules, "source", origin, from_lonlat, from_cell)
    if sources is None and not any(starts):
        raise ValueError("No source lies on the grid; x, the longitude or the column comes first.")
    ends = cells_of(given, place, rules, "destination", to, to_lonlat, to_cell)
    if math.prod(shape[:-2]) != 1 and (ends or library.is_lazy):
        raise ValueError("Paths, and Dask arrays, take one raster at a time; pick one.")
    rasters = iter(given.rasters)
    land = Land(
        [None if it is None else next(rasters) for it in named],
        uniform or 0.0,
        # One that is off the grid keeps its number, on a row that there is not.
        [cell or [0, size[0]] for cell in starts],
        1.0 if elevation is None else given.heights_unit(place, z_scale, elevation),
    )
    marked, values = land.rasters[1], (NUMBERS, cast(Number, 0))
    if marked and nearest_value:
        values = library.dtype(marked.cells), spare_value(library, marked, [])
    trails = tuple(([cell], math.inf, 0.0, 0.0, False) for cell in ends if cell)
    wanted = Wanted(values if nearest_value else None, bool(direction), trails)
    if library.is_lazy:
        from ._dask.cost import accumulate_in_strips

        costs, labels, bearings, found = accumulate_in_strips(library, rules, land, wanted, shape)
    else:
        costs, labels, bearings, found = accumulate(library, rules, land, wanted, shape)
    place.check_stretch(shape)

    kind = Kind("cost", "second" if walk else None)
    results = [given.hand_out(converted(library, floats(costs, True), given.dtype), kind)]
    if nearest_value:
        nodata = values[1] if isinstance(values[1], int) else None
        rest = marked[2:] if marked else ()
        kind = SAME if named[0] is None and marked else Kind("source")
        results.append(given.hand_out(Raster(labels, nodata, *rest), kind))
    if direction:
        results.append(given.hand_out(Raster(bearings), Kind("direction", "degree")))
    if any(it is not None for it in (to, to_lonlat, to_cell)):
        results.append(paths_of(place, ends, found))
    return results[0] if len(results) == 1 else tuple(results)


def cells_of(given: Inputs, place: Place, rules: Any, role: str, *ways: Any) -> list[Any]:
    """The columns and rows of places that are named in one of three ways; None if off the grid."""
    named = [(way, places) for way, places in enumerate(ways) if places is not None]
    if len(named) > 1:
        raise TypeError(f"The {role}s are given in two ways; pass one.")
    if not named:
        return []
    way, places = named[0]
    places = [places] if np.ndim(places) < 2 and np.size(places) else list(places)
    alone = ([it if index == way else None for index in range(3)] for it in places)
    located = [origin_cell(given, place, *one) for one in alone]
    cells = _core.cost_cells(rules, located)
    if lost := [tuple(it) for it, cell in zip(places, cells, strict=True) if cell is None]:
        warn(f"{len(lost)} {role}(s) lie off the grid and are left out, the first at {lost[0]}.")
    return cells


def accumulate(library: NumPy, rules: Any, land: Land, wanted: Wanted, shape: Any) -> list[Any]:
    land = land.with_cells(it and library.broadcast(it.cells, shape) for it in land.rasters)
    out, (others, lent) = library.empty(shape, FLOAT32), wanted.arrays(library, shape)
    trails = _core.cost(library.site, rules, land.lent(library), library.lend(out), lent)
    return [*(None if it is None else library.written(it) for it in (out, *others)), trails]


def paths_of(place: Place, ends: list[Any], trails: list[Any]) -> list[Path | None]:
    def path(vertices: Any, total: float, _: float, length: float, *__: bool) -> Path | None:
        columns, rows = np.array(vertices, float).T
        if place.transform is not None:
            columns, rows = apply(place.transform, columns + 0.5, rows + 0.5)
        return Path(np.column_stack([columns, rows]), total, length) if total < math.inf else None

    found = iter(trails)
    paths = [cell and path(*next(found)) for cell in ends]
    if lost := [index for index, it in enumerate(paths) if ends[index] and it is None]:
        warn(f"{len(lost)} destination(s) are not reached, the first at index {lost[0]}.")
    return paths
