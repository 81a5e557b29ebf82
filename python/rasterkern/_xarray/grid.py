"""A DataArray's rows and columns, and where they are."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from .. import _core
from .._place import NORTH_UP, Transform, apply, crs_of, warn

# The share of a cell by which coordinates may miss their grid. Many files store them as float32.
SLACK = 0.01
IDENTITY = (1, 0, 0, 0, 1, 0)
DEGREES = ("degree", "degrees", "degree_", "degrees_")
LONGITUDES = {"lon", "long", "longitude"} | {it + to for it in DEGREES for to in ("e", "east")}
LATITUDES = {"lat", "latitude"} | {it + to for it in DEGREES for to in ("n", "north")}
COLUMNS = LONGITUDES | {"x", "easting", "rlon", "grid_longitude", "projection_x_coordinate"}
ROWS = LATITUDES | {"y", "northing", "rlat", "grid_latitude", "projection_y_coordinate"}


def words(data: Any, dim: Hashable) -> set[str]:
    """All that a dimension is called."""
    attrs = data.coords[dim].attrs if dim in data.coords else {}
    names = dim, attrs.get("axis"), attrs.get("standard_name"), attrs.get("units")
    return {str(name).lower() for name in names}


def named_dims(data: Any) -> tuple[Hashable, ...]:
    """Those of the rows and of the columns, if their names tell."""
    rows, columns = (
        [it for it in data.dims if words(data, it) & names] for names in (ROWS, COLUMNS)
    )
    return (rows[-1], columns[-1]) if rows and columns and rows[-1] != columns[-1] else ()


def mapping_name(data: Any) -> str | None:
    """Of the variable that has the CRS."""
    name = data.encoding.get("grid_mapping") or data.attrs.get("grid_mapping")
    found = (it for it in (name, "spatial_ref", "crs") if it in data.coords)
    return next(found, name)


class Grid:
    """A DataArray with its rows and columns last."""

    def __init__(self, data: Any) -> None:
        if data.ndim < 2:
            raise ValueError(f"A DataArray of {data.dims} is no raster; give it rows and columns.")
        self.dims = named_dims(data) or data.dims[-2:]
        self.data = data.transpose(..., *self.dims)
        name = mapping_name(data)
        self.mapping = data.coords[name].attrs if name in data.coords else {}
        self.stored: Transform | None = None
        if "GeoTransform" in self.mapping:
            c, a, b, f, d, e = map(float, str(self.mapping["GeoTransform"]).split())
            self.stored = a, b, c, d, e, f
        self.transform, self.is_even, self.is_as_stored = self.measure()

    @property
    def is_plain(self) -> bool:
        """Whether its coordinates only count the cells of an image that has no geotransform."""
        return self.is_as_stored and self.stored == IDENTITY

    def crs(self) -> Any:
        """The one that it declares, or else WGS 84 for longitudes and latitudes."""
        text = self.mapping.get("crs_wkt") or self.mapping.get("spatial_ref")
        if text or "grid_mapping_name" in self.mapping:
            return crs_of(text or dict(self.mapping))
        if "crs" in self.data.attrs:
            return crs_of(self.data.attrs["crs"])
        name = mapping_name(self.data)
        if name is not None and name not in self.data.coords:
            warn(
                f"The CRS is in the variable {name!r}, which this DataArray lacks; open its file "
                'with `decode_coords="all"`, or pass `crs`.'
            )
        rows, columns = (words(self.data, dim) for dim in self.dims)
        # rioxarray renames netCDF's dimensions, and keeps their attributes as GDAL names them.
        units = {
            str(it).lower() for key, it in self.data.attrs.items() if str(key).endswith("#units")
        }
        is_geographic = (
            (rows | units) & LATITUDES and (columns | units) & LONGITUDES and self.transform
        )
        return crs_of("EPSG:4326") if is_geographic else None

    def unit(self) -> float | None:
        """The metres in one unit of its coordinates, if they say."""
        return _core.metres_in(str(self.data[self.dims[1]].attrs.get("units", "")))

    def centres(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The x and y of the cells in the first row, and of those in the first column."""
        coords, (rows, columns) = self.data.coords, self.dims
        if columns not in coords and "xc" in coords and "yc" in coords and coords["xc"].ndim == 2:
            # rioxarray's names, for a rotated grid.
            both = [coords[name].transpose(rows, columns) for name in ("xc", "yc")]
            return np.array([it[0] for it in both], float), np.array(
                [it[:, 0] for it in both], float
            )
        if not all(dim in coords and coords[dim].dtype.kind in "iuf" for dim in self.dims):
            return None
        y, x = (coords[dim].values.astype(float) for dim in self.dims)
        return np.array([x, np.full_like(x, y[0])]), np.array([np.full_like(y, x[0]), y])

    def measure(self) -> tuple[Transform | None, bool, bool]:
        """The transform, whether it fits, and whether it is a slice of the stored one."""
        lines = None if 0 in self.data.shape else self.centres()
        if lines is None:
            return self.stored, True, self.stored is not None
        steps = [(line[:, -1] - line[:, 0]) / max(line.shape[1] - 1, 1) for line in lines]
        longest = max(np.hypot(*step) for step in steps) or 1.0
        a, b, _, d, e, _ = self.stored or np.multiply(NORTH_UP, longest)
        # One cell has no step of its own.
        (a, d), (b, e) = (
            step if line.shape[1] > 1 else usual
            for step, line, usual in zip(steps, lines, ((a, d), (b, e)), strict=True)
        )
        x, y = lines[0][:, 0]
        own = tuple(np.array([a, b, x - (a + b) / 2, d, e, y - (d + e) / 2]).tolist())
        if self.stored and fits(exact := part_of(self.stored, own), lines):
            return exact, True, True
        return own, fits(own, lines), False

    def turned_like(self, transform: Transform | None) -> tuple[bool, bool]:
        """Whether its rows, and its columns, run against those of a transform."""
        if transform is None or self.transform is None:
            return False, False
        (a, b, _, d, e, _), (own_a, own_b, _, own_d, own_e, _) = transform, self.transform
        return b * own_b + e * own_e < 0, a * own_a + d * own_d < 0

    def flipped(self, flips: tuple[bool, bool]) -> "Grid":
        return Grid(flip(self.data, self.dims, flips)) if any(flips) else self

    def is_on(self, other: "Grid") -> bool:
        """Whether their cells line up."""
        if self.data.shape[-2:] != other.data.shape[-2:]:
            return False
        if self.transform is None or other.transform is None or 0 in self.data.shape:
            return True
        height, width = self.data.shape[-2:]
        if not (self.is_even and other.is_even):
            return all(
                np.array_equal(self.data[own], other.data[its])
                for own, its in zip(self.dims, other.dims, strict=True)
            )
        across = np.array(apply(other.transform, np.arange(width) + 0.5, 0.5))
        down = np.array(apply(other.transform, 0.5, np.arange(height) + 0.5))
        return fits(self.transform, (across, down))


def flip(data: Any, dims: tuple[Hashable, ...], flips: tuple[bool, bool]) -> Any:
    return data.isel(
        {dim: slice(None, None, -1) for dim, it in zip(dims, flips, strict=True) if it}
    )


def fits(transform: Transform, lines: tuple[np.ndarray, np.ndarray]) -> bool:
    """Whether these are the centres of a transform's first row and column."""
    a, b, _, d, e, _ = transform
    across, down = (np.arange(line.shape[1]) + 0.5 for line in lines)
    expected = np.hstack([apply(transform, across, 0.5), apply(transform, 0.5, down)])
    rounding = np.spacing(np.abs(expected).astype(np.float32))
    is_single = (np.hstack(lines).astype(np.float32) == np.hstack(lines)).all()
    cell = min(np.hypot(a, d), np.hypot(b, e))
    slack = np.minimum(SLACK * cell + is_single * rounding, cell / 4)
    return bool((np.abs(expected - np.hstack(lines)) <= slack).all())


def part_of(whole: Transform, part: Transform) -> Transform:
    """The slice of `whole` that is nearest to `part`. With a step of 1 it keeps every bit."""
    a, b, c, d, e, f = whole
    if a * e == b * d:
        return part
    x, y = apply(part, 0.5, 0.5)
    places = np.linalg.solve(
        [[a, b], [d, e]], [[x - c, part[0], part[1]], [y - f, part[3], part[4]]]
    )
    across, down = np.round([places[0, 1], places[1, 2]]).tolist()
    column, row = (np.floor(places[:, 0]) + 0.5).tolist()
    c, f = apply(whole, column - across / 2, row - down / 2)
    return a * across, b * down, c, d * across, e * down, f
