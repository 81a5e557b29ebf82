"""From a call's arguments to rasters, and from its results to the kind of array that came in."""

from collections.abc import Callable
from functools import wraps
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec

import numpy as np

from . import _core
from ._libraries import NumPy, Raster, is_instance, library_of
from ._options import NAMES, Options, number, positive, result_type
from ._place import Place, crs_of, place_of, transform_of, warn

if TYPE_CHECKING:
    from ._xarray.labels import Labels

P = ParamSpec("P")


class Kind(NamedTuple):
    """What a result's values are, which decides the metadata that stay true."""

    # Of a new quantity. Without one, they are in the input's unit.
    name: str | None = None
    unit: str | None = None


SAME, NOWHERE = Kind(), Place()


FILE_NAMES = str, PurePath


def is_labelled(value: Any) -> bool:
    return is_instance(value, "xarray", "DataArray")


class Inputs:
    """The arrays of one call. The result is labelled as the one at `lead` is."""

    def __init__(self, arrays: list[Any], options: Options, lead: int = 0) -> None:
        if not options.keys() <= NAMES:
            unknown, known = sorted(options.keys() - NAMES), ", ".join(sorted(NAMES))
            raise TypeError(
                f"There is no keyword {unknown[0]!r}; beside the function's own, there are {known}."
            )
        for array in arrays:
            if isinstance(array, FILE_NAMES):
                raise TypeError(
                    f"{array!r} is no array. To read a raster, use `rioxarray.open_rasterio`; "
                    "vector files need the command line."
                )
        if len(arrays) > 1 and is_instance(arrays[-1], "xarray", "Dataset"):
            raise TypeError("A Dataset does not go with one array; pass one of its variables.")
        nodata = options.get("nodata")
        self.options, self.nodata = options, None if nodata is None else number(nodata, "nodata")
        self.labels: Labels | None = None
        if is_labelled(arrays[lead]):
            from ._xarray import labels

            self.labels = labels.Labels(arrays[lead], options)
            rasters = [self.labels.admit(array, self.nodata) for array in arrays]
        elif len(arrays) > 1 and any(map(is_labelled, arrays)):
            raise TypeError("The first array has no coordinates; pass the other's `.data`.")
        else:
            rasters = [Raster(array, self.nodata) for array in arrays]
        self.library = library = library_of([raster[0] for raster in rasters], options)
        self.rasters = [taken_in(library, raster) for raster in rasters]
        self.dtype = result_type(options)
        if self.dtype is not None and self.dtype.itemsize == 8 and not library.has_64_bits:
            raise ValueError(f"JAX has no {self.dtype} here; set `jax_enable_x64`.")

    def shape(self) -> tuple[int, ...]:
        """Of the first array, which must be one or more rasters."""
        shape = tuple(self.rasters[0].cells.shape)
        if len(shape) < 2:
            raise ValueError(f"An array of shape {shape} is no raster; give it rows and columns.")
        return shape

    def place(self) -> Place:
        if self.labels is not None:
            return self.labels.place()
        if not self.options:
            return NOWHERE
        affine, crs = self.options.get("transform"), self.options.get("crs")
        transform = None if affine is None else transform_of(affine)
        return place_of(self.options, transform, None if crs is None else crs_of(crs), None)

    def z_scale(self, place: Place, chosen: Any, array: Any) -> float | None:
        """Metres in one unit of the elevations, if the caller, the array or its CRS says."""
        if place.may_be_in_degrees:
            warn(
                "There is no CRS, so the coordinates are taken as metres, though they look like "
                "degrees. If they are, pass `crs`, such as 4326, and otherwise `cell_size`."
            )
        if chosen is None and is_labelled(array):
            chosen = _core.metres_in(str(array.attrs.get("units", "")))
        if chosen is None and place.crs is not None and place.crs.is_compound:
            chosen = place.crs.axis_info[-1].unit_conversion_factor
        return None if chosen is None else positive(chosen, "z_scale")

    def heights_unit(self, place: Place, chosen: Any, array: Any) -> float:
        """Likewise, or else in the unit of the map."""
        if (known := self.z_scale(place, chosen, array)) is not None:
            return known
        is_on_map = place.crs is not None and not (place.ellipsoid or place.side or place.sides)
        usual = place.crs.axis_info[0].unit_conversion_factor if is_on_map else 1.0
        if usual != 1:
            warn(
                f"The elevations are taken to be in the CRS's unit of {usual:.7f} m. If they "
                "are in metres, pass `z_scale=1`."
            )
        return usual

    def add_dimension(self, name: str, values: list[Any], **attrs: Any) -> None:
        """Labels results that have one more dimension, before all others."""
        if self.labels is not None:
            source = self.labels.source.drop_vars(name, errors="ignore")
            if name in source.dims:
                raise ValueError(f"The array has a dimension {name!r} already; rename it.")
            source = source.expand_dims({name: values})
            source[name].attrs.update(attrs)
            self.labels = type(self.labels)(source, self.options)

    def hand_out(self, result: Raster, kind: Kind) -> Any:
        library, cells = self.library, result.cells
        if self.labels is not None:
            return self.labels.label(result, kind)
        for raster in self.rasters:
            if library.is_masked(raster.cells) and library.is_lazy:
                return cells.map_blocks(masked, result.nodata, meta=np.ma.array(cells._meta))
            if library.is_masked(raster.cells):
                return masked(cells, result.nodata)
        return library.hand_out(cells)


def on_grid(raster: Raster, name: str, shape: tuple[int, ...]) -> Raster:
    """One that goes with each raster of an array of this shape."""
    own = tuple(raster.cells.shape)
    leading = zip(own[::-1], shape[::-1], strict=False)
    if own[-2:] != shape[-2:] or len(own) > len(shape) or any(a not in (1, b) for a, b in leading):
        raise ValueError(f"`{name}` has the shape {own}; pass {shape[-2:]}, as the cells have.")
    return raster


def taken_in(library: NumPy, raster: Raster) -> Raster:
    cells, nodata, scale, offset = raster
    if nodata is not None and str(getattr(cells, "dtype", "")) in ("float16", "torch.float16"):
        # The cells are about to be widened, and hold the nodata as they could.
        with np.errstate(over="ignore"):
            nodata = float(np.float16(nodata))
    return Raster(library.take_in(cells), nodata, scale, offset)


def masked(cells: np.ndarray, nodata: Any) -> np.ma.MaskedArray:
    if np.ma.isMaskedArray(cells) or (nodata is None and cells.dtype.kind != "f"):
        return np.ma.asarray(cells)
    if cells.dtype.kind == "f":
        return np.ma.masked_array(cells, np.isnan(cells), fill_value=np.nan)
    return np.ma.masked_array(cells, cells == nodata, fill_value=nodata)


def for_datasets(function: Callable[P, Any]) -> Callable[P, Any]:
    """Lets a function of DataArrays take a Dataset, whose rasters it treats one by one."""

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> Any:
        for argument in arguments:
            if is_instance(argument, "xarray", "Dataset"):
                from ._xarray.datasets import each_variable

                return each_variable(function, arguments, keywords)
        return function(*arguments, **keywords)

    return call
