"""Where a raster's cells are, and what its distances count."""

import math
import warnings
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _core
from ._options import Options, choice, number, pair, positive

# x = a * column + b * row + c, and y = d * column + e * row + f.
Transform: TypeAlias = tuple[float, float, float, float, float, float]

NORTH_UP: Transform = (1.0, 0.0, 0.0, 0.0, -1.0, 0.0)
# A projection that changes lengths by more than this share gets a warning.
NOTABLE_STRETCH = 0.02


class Place(NamedTuple):
    transform: Transform | None = None
    # Metres in a unit of the coordinates, or on an ellipsoid degrees; None if nothing says.
    unit: float | None = None
    # Its equator's radius, and its flattening.
    ellipsoid: tuple[float, float] | None = None
    # Of the squares that cells are taken as.
    side: float | None = None
    counts_cells: bool = False
    crs: Any = None
    # Or the width and height that they are taken to have.
    sides: tuple[float, float] | None = None

    @property
    def own(self) -> tuple[Any, ...]:
        return self.transform or NORTH_UP, self.unit or 1.0, self.ellipsoid, self.side

    @property
    def core(self) -> tuple[Any, ...]:
        """What to measure by."""
        if self.sides is None:
            return self.own
        (width, height), (a, _, _, _, e, _) = self.sides, self.transform or NORTH_UP
        return (math.copysign(width, a), 0, 0, 0, math.copysign(height, e), 0), 1.0, None, None

    @property
    def is_in_metres(self) -> bool:
        return not self.counts_cells and (self.side or self.sides or self.unit) is not None

    @property
    def may_be_in_degrees(self) -> bool:
        """Whether nothing gives a unit, and tiny cells start at a longitude and a latitude."""
        if self.transform is None or self.unit or self.side or self.sides:
            return False
        a, _, x, d, _, y = self.transform
        return math.hypot(a, d) <= 0.1 and abs(x) <= 361 and abs(y) <= 91

    def length(self, value: float | str | None, name: str) -> float | None:
        """A length such as 500 or "2km", in what distances count."""
        if not isinstance(value, str):
            return None if value is None else float(number(value, name))
        length, is_in_metres = _core.parse_length(value)
        if is_in_metres and not self.is_in_metres:
            raise ValueError(
                f"`{name}` cannot be {value!r}, since distances here are not in metres; pass a "
                "plain number, or `cell_size` or `crs`."
            )
        return length

    def from_lonlat(self, degrees: tuple[float, float]) -> tuple[float, float]:
        """The coordinates of a longitude and latitude on the raster's own datum."""
        if self.crs is None or self.crs.geodetic_crs is None:
            raise ValueError(
                "`from_lonlat` needs a CRS on the globe; pass `crs`, `origin` or `from_cell`."
            )
        if not abs(degrees[1]) <= 90:
            raise ValueError(f"The latitude cannot be {degrees[1]}; the longitude comes first.")
        globe = self.crs.geodetic_crs
        globe = globe.source_crs if globe.is_derived else globe
        x, y = (angle / surface_of(globe)[0] for angle in degrees)
        if globe != self.crs:
            x, y = transformer(globe, self.crs).transform(x, y)
        to_own_unit = surface_of(self.crs)[0] / (self.unit or 1)
        return x * to_own_unit, y * to_own_unit

    def check_stretch(self, shape: tuple[int, ...]) -> None:
        """Warns if the map's metres are not those of the ground."""
        if self.crs is None or self.side or self.sides or not self.crs.is_projected:
            return
        to_crs_unit = (self.unit or 1) / surface_of(self.crs)[0]
        transform = tuple(it * to_crs_unit for it in self.transform or NORTH_UP)
        stretch = worst_stretch(self.crs.srs, transform, shape[-2:])
        if abs(stretch - 1) > NOTABLE_STRETCH:
            warn(
                f"In this projection a metre on the ground measures {stretch:.2f} m, and distances "
                "are measured on the map. For ground metres, reproject to longitude and latitude "
                "or to a local projection."
            )


def warn(text: str) -> None:
    warnings.warn(text, _core.RasterWarning, stacklevel=4)


def place_of(options: Options, transform: Transform | None, crs: Any, unit: float | None) -> Place:
    """From the keywords, and from what the array says of itself."""
    size = options.get("cell_size")
    counts_cells = choice(options.get("units", "metres"), "units", ("metres", "cells")) == "cells"
    if counts_cells and size is not None:
        raise ValueError('`units="cells"` contradicts `cell_size`; pass one of them.')
    side, sides = 1.0 if counts_cells else None, None
    if isinstance(size, tuple | list):
        width, height = (positive(it, "cell_size") for it in pair(size, "cell_size", "x, y"))
        sides = width, height
    elif size is not None:
        side = positive(size, "cell_size")
    if crs is None:
        return Place(transform, unit, None, side, counts_cells, None, sides)
    if transform is None:
        raise ValueError("`crs` says nothing of the cells without `transform`; pass both.")
    own_unit, ellipsoid = surface_of(crs)
    # netCDF often has kilometres in a CRS of metres.
    if unit is None or ellipsoid or math.isclose(unit, own_unit, rel_tol=1e-5):
        unit = own_unit
    return Place(transform, unit, ellipsoid, side, counts_cells, crs, sides)


def transform_of(affine: Any) -> Transform:
    try:
        a, b, c, d, e, f = (float(getattr(affine, name)) for name in "abcdef")
    except AttributeError:
        raise TypeError(
            "`transform` must be an `affine.Affine`, since six bare numbers come in two orders; "
            "for GDAL's, pass `Affine.from_gdal(*numbers)`."
        ) from None
    return a, b, c, d, e, f


def apply(transform: Transform, column: Any, row: Any) -> tuple[Any, Any]:
    a, b, c, d, e, f = transform
    return a * column + b * row + c, d * column + e * row + f


def pyproj() -> Any:
    try:
        import pyproj
    except ImportError as error:
        raise ImportError("A CRS needs pyproj; run `pip install pyproj`.") from error
    return pyproj


def crs_of(definition: Any) -> Any:
    """A pyproj CRS, from any definition or from the attributes of a CF grid mapping."""
    crs = pyproj().CRS
    try:
        if isinstance(definition, dict) and "grid_mapping_name" in definition:
            return crs.from_cf(definition)
        return crs.from_user_input(definition)
    except pyproj().exceptions.CRSError as error:
        raise ValueError(f"The CRS is unknown ({error}); pass a code like EPSG:32633.") from None


def horizontal(crs: Any) -> Any:
    return crs.sub_crs_list[0] if crs.is_compound else crs


def surface_of(crs: Any) -> tuple[float, tuple[float, float] | None]:
    unit = crs.axis_info[0].unit_conversion_factor
    if not crs.is_geographic:
        return unit, None
    # Files give the degree in radians to 15 digits or fewer.
    degrees = 1.0 if abs(math.degrees(unit) - 1) < 1e-7 else math.degrees(unit)
    radius = crs.ellipsoid.semi_major_metre
    return degrees, (radius, 1 - crs.ellipsoid.semi_minor_metre / radius)


def transformer(source: Any, target: Any) -> Any:
    return pyproj().Transformer.from_crs(source, target, always_xy=True)


@lru_cache
def worst_stretch(definition: str, transform: Transform, shape: tuple[int, int]) -> float:
    """Of map metres over ground metres at the middle and the corners, the farthest from 1."""
    crs, step = crs_of(definition), 100
    columns, rows = np.array([[0.5, 0, 1, 0, 1], [0.5, 0, 0, 1, 1]]) * [[shape[1]], [shape[0]]]
    x, y = apply(transform, columns, rows)
    to_globe, degrees = transformer(crs, crs.geodetic_crs), surface_of(crs.geodetic_crs)[0]
    start = to_globe.transform(np.tile(x, 2), np.tile(y, 2))
    end = to_globe.transform(np.r_[x + step, x], np.r_[y, y + step])
    ground = crs.get_geod().inv(*(angles * degrees for angles in (*start, *end)))[2]
    stretches = step * surface_of(crs)[0] / ground[ground > 0]
    return max(stretches, key=lambda stretch: abs(math.log(stretch)), default=1.0)
