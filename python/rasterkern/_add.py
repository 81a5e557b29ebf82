"""Sums, and with them every change of a cell's type."""

import math
from functools import partial
from typing import Any, Literal, Unpack

import numpy as np

from . import _core
from ._input import SAME, Inputs, for_datasets, is_labelled
from ._libraries import NumPy, Raster
from ._options import Number, Options, choice, number

SCALARS = (int, float, complex, str, bytes, np.generic)
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


@for_datasets
def add(
    *operands: Any,
    skip_nodata: bool = False,
    overflow: Literal["error", "saturate", "wrap"] = "error",
    **options: Unpack[Options],
) -> Any:
    """Adds arrays and numbers, cell by cell. Integers are added exactly, and never wrap unasked.

    Parameters
    ----------
    *operands
        At least one array. Shapes broadcast, and DataArrays must be on one grid.
    skip_nodata
        Add what is there. A cell is then missing only where it is missing in every array.
    overflow
        What becomes of a sum that does not fit `dtype`, or that equals an integer `nodata`.
    **options
        See `Options`.

    Returns
    -------
    The sum, by default in the narrowest type that holds every possible one.

    Examples
    --------
    >>> import numpy as np, rasterkern as rk
    >>> rk.add(np.array([[120, -32768, 32000]], np.int16), 1000, nodata=-32768)
    array([[  1120, -32768,  33000]], dtype=int32)
    """
    arrays = []
    constant: Number = 0
    for operand in operands:
        if is_constant(operand):
            constant += number(operand.data if is_labelled(operand) else operand, "operand")
        else:
            arrays.append(operand)
    if not any(getattr(array, "ndim", 1) for array in arrays):
        raise TypeError("There is no array to add; pass at least one.")
    sizes = [array.size if is_labelled(array) else -1 for array in arrays]
    given = Inputs(arrays, options, sizes.index(max(sizes)))
    rule = constant, bool(skip_nodata), choice(overflow, "overflow", ("error", "saturate", "wrap"))
    # A bare array could not say that its nodata has changed.
    nodata = None if given.labels else given.nodata
    return given.hand_out(summed(given.library, given.rasters, rule, given.dtype, nodata), SAME)


def is_constant(operand: Any) -> bool:
    """One number that is masked, lazy or on a GPU is not: it broadcasts as an array."""
    value = operand.data if is_labelled(operand) else operand
    is_scalar = value is None or isinstance(value, SCALARS)
    return is_scalar or (type(value) is np.ndarray and value.ndim == 0)


def summed(
    library: NumPy,
    terms: list[Raster],
    rule: tuple[Number, bool, str],
    dtype: np.dtype | None,
    nodata: Number | None,
) -> Raster:
    meanings, wanted = (
        [library.meaning(term) for term in terms],
        None if dtype is None else dtype.str,
    )
    name, mark = _core.add_result(rule, meanings, wanted, nodata, library.has_64_bits)
    dtype, nodata = np.dtype(name), None if mark is None else int(mark)
    arrays, rests = [term.cells for term in terms], [term[1:] for term in terms]
    if library.is_lazy and 0 not in np.broadcast_shapes(*(array.shape for array in arrays)):
        from ._dask.blocks import elementwise

        add = partial(add_arrays, library.worker, rests, rule, dtype, nodata)
        return Raster(elementwise(add, arrays, dtype), nodata)
    return Raster(add_arrays(library, rests, rule, dtype, nodata, *arrays), nodata)


def add_arrays(
    library: NumPy, rests: list[Any], rule: Any, dtype: Any, nodata: Number | None, *arrays: Any
) -> Any:
    shape = flat = tuple(arrays[0].shape)
    if len(arrays) > 1 and any(array.shape != shape for array in arrays):
        shape = flat = np.broadcast_shapes(*(array.shape for array in arrays))
        arrays = tuple(library.broadcast(array, shape) for array in arrays)
    elif len(shape) > 2 and 0 not in shape:
        flat = math.prod(shape[:-1]), shape[-1]
        arrays = tuple(array.reshape(flat) for array in arrays)
    out = library.empty(flat, dtype)
    if 0 in shape:
        return out
    terms = [library.source(Raster(it, *rest)) for it, rest in zip(arrays, rests, strict=True)]
    _core.add(library.site, rule, terms, library.lend(out), nodata)
    return library.written(out) if flat == shape else library.written(out).reshape(shape)


def converted(library: NumPy, raster: Raster, dtype: np.dtype | None) -> Raster:
    """Its values in another type. If it has a nodata or a mask, so has an integer result."""
    if dtype is None:
        return raster
    is_plain = raster.nodata is None or math.isnan(raster.nodata)
    is_plain &= raster[2:] == (1, 0) and not library.is_masked(raster.cells)
    if is_plain and dtype == library.dtype(raster.cells):
        return raster
    return summed(library, [raster], (0, False, "error"), dtype, None)


def floats(cells: Any, can_be_missing: Any) -> Raster:
    return Raster(cells, math.nan if can_be_missing else None)


def can_be_missing(library: NumPy, raster: Raster) -> bool:
    is_float = library.dtype(raster.cells).kind == "f"
    return is_float or raster.nodata is not None or library.is_masked(raster.cells)


def missing_cells(library: NumPy, raster: Raster) -> Any:
    values = summed(library, [raster], (0, False, "saturate"), FLOAT32, None).cells
    return values != values
