"""Taking the labels off DataArrays, and putting those that are still true on a result."""

import math
from typing import Any

import numpy as np
import xarray

from .._input import Kind, is_labelled
from .._libraries import Raster
from .._options import Number, Options, number
from .._place import NORTH_UP, Place, crs_of, horizontal, place_of, warn
from .grid import Grid, flip, mapping_name

NODATA = ("_FillValue", "missing_value", "nodata")
SCALING = ("scale_factor", "add_offset", "scales", "offsets")
STALE = ("STATISTICS_", "valid_", "actual_range", "grid_mapping", "transform", *NODATA, *SCALING)
# What a new quantity keeps.
OF_THE_GRID = ("AREA_OR_POINT",)


class Labels:
    """Those of the DataArray that a result is like.

    It is computed the way up that GDAL reads its file, so that neither sorting nor transposing
    changes a rounding, a tie or the centre cell.
    """

    def __init__(self, data: Any, options: Options) -> None:
        if options.get("transform") is not None:
            raise TypeError("A DataArray brings its grid; leave `transform` out, or pass `.data`.")
        self.source, self.options, self.given = data, options, Grid(data)
        self.data, stored = self.given.data, self.given.stored
        # GDAL turns netCDF north-up, and leaves other formats as they are.
        is_gdals = "AREA_OR_POINT" in data.attrs or "rasterio_dtype" in data.encoding
        stays = stored and (is_gdals or self.given.is_plain or stored[1] or stored[3])
        self.flips = self.given.turned_like(
            stored if stays and self.given.is_as_stored else NORTH_UP
        )
        self.grid = self.given.flipped(self.flips)
        self.crs = self.grid.crs() if options.get("crs") is None else crs_of(options["crs"])

    def place(self) -> Place:
        options, grid = self.options, self.grid
        if (
            not grid.is_even
            and options.get("cell_size") is None
            and options.get("units") != "cells"
        ):
            raise ValueError(
                f"The coordinates of {grid.dims} are not evenly spaced; interpolate them to a "
                "regular grid, or pass `cell_size`."
            )
        if grid.is_plain:
            place = place_of(options, None, None, None)
            if self.crs is not None and not (place.side or place.sides):
                warn(
                    "The raster has no geotransform, so its cells count as squares of side 1. For "
                    "metres, pass `cell_size`, or put it on a grid with `rio.reproject`."
                )
            return place
        crs = self.crs if grid.transform or options.get("crs") is not None else None
        return place_of(options, grid.transform, crs, grid.unit())

    def oriented(self, cell: tuple[float, float]) -> tuple[float, float]:
        """A column and row of the caller's array, in the one that is computed on."""
        (column, row), (height, width) = cell, self.data.shape[-2:]
        return width - 1 - column if self.flips[1] else column, height - 1 - row if self.flips[
            0
        ] else row

    def admit(self, array: Any, nodata: Number | None) -> Raster:
        """Any of a call's arrays, laid out as the result is computed."""
        if array is self.source:
            return raster_of(self.grid.data, nodata)
        if np.ndim(array) == 0 and not is_labelled(array):
            return Raster(array, nodata)
        if is_labelled(array) and not set(array.dims) & set(self.grid.dims) and array.ndim < 2:
            other = array.reset_coords(drop=True)
        elif not is_labelled(array):
            dims = (
                self.source.dims
                if np.ndim(array) == self.source.ndim
                else [it for it in self.source.dims if it in self.grid.dims]
            )
            if tuple(np.shape(array)) != tuple(self.source.sizes[dim] for dim in dims):
                raise ValueError(
                    f"An array of {np.shape(array)} is not on the grid of "
                    f"{dict(self.source.sizes)}; make it a DataArray."
                )
            other = flip(xarray.DataArray(array, dims=dims), self.grid.dims, self.flips)
        else:
            grid = Grid(array)
            grid = grid.flipped(grid.turned_like(self.grid.transform))
            self.check_ground(grid)
            other = grid.data.reset_coords(drop=True).drop_vars(grid.dims, errors="ignore")
            other = other.rename(dict(zip(grid.dims, self.grid.dims, strict=True)))
        other = other.squeeze(
            [it for it in other.dims if other.sizes[it] == 1 and it not in self.grid.dims],
            drop=True,
        )
        for dim in set(other.dims) - set(self.grid.dims):
            if dim not in self.data.dims or not np.array_equal(other[dim], self.data[dim]):
                raise ValueError(f"The arrays differ along {dim!r}; use `xarray.broadcast` first.")
        raster = raster_of(other, nodata)
        cells = xarray.Variable(other.dims, raster.cells).set_dims(self.data.dims)
        return raster._replace(cells=cells.data)

    def check_ground(self, grid: Grid) -> None:
        crs = grid.crs() if self.options.get("crs") is None else None
        if (
            crs
            and self.crs
            and not horizontal(crs).equals(horizontal(self.crs), ignore_axis_order=True)
        ):
            difference = f"are in {self.crs.name} and in {crs.name}"
        elif not grid.is_on(self.grid):
            difference = "have cells that do not line up"
        else:
            return
        raise ValueError(f"The arrays {difference}; use `rio.reproject_match` or `xarray.align`.")

    def label(self, result: Raster, kind: Kind) -> Any:
        attrs = {key: value for key, value in self.data.attrs.items() if is_kept(key, kind)}
        if (result.scale, result.offset) != (1, 0):
            attrs |= {"scale_factor": result.scale, "add_offset": result.offset}
        attrs |= {"units": kind.unit} if kind.unit else {}
        cells = flip(xarray.Variable(self.data.dims, result.cells), self.grid.dims, self.flips)
        array = xarray.DataArray(
            cells, self.data.coords, name=kind.name or self.data.name, attrs=attrs
        )
        if self.given.transform is not None:
            array = self.georeferenced(array, kind)
        if array.dtype.kind == "f":
            array.encoding["_FillValue"] = array.dtype.type(math.nan)
        elif result.nodata is not None and holds(array.dtype, result.nodata):
            array.attrs["_FillValue"] = array.dtype.type(result.nodata)
        return array

    def georeferenced(self, array: Any, kind: Kind) -> Any:
        """With the CRS and a fresh transform, where rioxarray looks for them."""
        for dim, axis in zip(self.grid.dims, "YX", strict=True):
            if dim in array.coords and dim != axis.lower():
                array = array.assign_coords({dim: array[dim].variable.copy()})
                array[dim].attrs.setdefault("axis", axis)
        if self.crs is None and not self.given.mapping:
            return array
        mapping = dict(self.given.mapping)
        crs = horizontal(self.crs) if self.crs and kind.name else self.crs
        if crs and (crs is not self.crs or self.options.get("crs") or "crs_wkt" not in mapping):
            mapping = crs.to_cf() | {"spatial_ref": crs.to_wkt()}
        mapping.pop("GeoTransform", None)
        if self.given.is_even and self.given.transform:
            a, b, c, d, e, f = self.given.transform
            mapping["GeoTransform"] = " ".join(map(repr, (c, a, b, f, d, e)))
        name = mapping_name(self.data) or "spatial_ref"
        array = array.assign_coords({name: xarray.Variable((), 0, mapping)})
        array.encoding["grid_mapping"] = name
        return array


def is_kept(key: Any, kind: Kind) -> bool:
    if kind.name:
        return key in OF_THE_GRID
    return not str(key).startswith(STALE)


def holds(dtype: np.dtype, value: Number) -> bool:
    return (
        dtype.kind != "b"
        and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
        and value == int(value)
    )


def raster_of(data: Any, nodata: Number | None) -> Raster:
    """`nodata` is missing too, beside any that the array declares."""
    attrs, is_float = data.attrs, data.dtype.kind == "f"
    if data.dtype.kind == "b":
        # A comparison keeps the attributes of what it has compared.
        return Raster(data.data)
    if len(set(attrs.get("scales", ()))) > 1 or len(set(attrs.get("offsets", ()))) > 1:
        raise ValueError("The bands differ in scale; open the file with `mask_and_scale=True`.")
    declared = [attrs.get(key) for key in NODATA]
    encoded = [data.encoding.get(key) for key in NODATA]
    # Floats have had the file's nodata turned into NaN.
    found = [*declared, *([] if is_float else encoded), nodata]
    marks = [it for value in found if value is not None for it in np.ravel(value)]
    marks = list(dict.fromkeys(number(mark, "nodata") for mark in marks if mark == mark))
    if not is_float:
        marks = [mark for mark in marks if holds(data.dtype, mark)]
    elif not marks and any(value is not None for value in (*declared, *encoded)):
        marks = [math.nan]
    for other in marks[1:]:
        data = data.where(data != other, data.dtype.type(marks[0]))
    scale, offset = (
        number(np.ravel(attrs.get(key, usual))[0], key)
        for key, usual in (("scale_factor", 1), ("add_offset", 0))
    )
    return Raster(data.data, marks[0] if marks else None, float(scale), float(offset))
