"""Expressions of arrays and numbers."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from . import _core
from ._add import is_constant
from ._input import NOWHERE, Inputs, Kind, is_labelled
from ._libraries import NumPy, Raster, is_instance
from ._options import NAMES, Number, Options, choice, number
from ._place import warn

CALC = Kind("calc")


class Task(NamedTuple):
    """All of an evaluation but its arrays."""

    # As `_core.calc` takes it.
    compiled: tuple[Any, ...]
    # Of each array: its nodata, scale and offset, and the metres in its unit.
    rests: list[tuple[Any, float]]
    dtype: np.dtype
    storing: tuple[Number | None, str]


def calc(
    expression: str,
    inputs: Mapping[str, Any] | None = None,
    /,
    *,
    overflow: Literal["error", "saturate", "wrap"] = "error",
    z_scale: float | None = None,
    **named: Any,
) -> Any:
    """Evaluates an expression for every cell, in one pass. Integers never wrap unasked.

    Parameters
    ----------
    expression
        In the language of `rasterkern calc`. It is never given to Python.
    inputs
        Arrays and numbers by name, as a dict or a Dataset. It need not use all of these.
    overflow
        What becomes of a result that does not fit `dtype`, or that equals an integer `nodata`.
    z_scale
        As for `slope`.
    **named
        More arrays and numbers, and the keywords of `Options`. Shapes broadcast, and DataArrays
        must be on one grid. `a[2]` is the second along the dimension before the rows.

    Returns
    -------
    The result, by default in the narrowest type that holds every possible one.

    Examples
    --------
    >>> import numpy as np, rasterkern as rk
    >>> nir, red = np.array([[100, 900]], np.uint16), np.array([[300, 300]], np.uint16)
    >>> rk.calc("(a - b) / (a + b)", a=nir, b=red)
    array([[-0.5,  0.5]], dtype=float32)
    """
    if not isinstance(expression, str):
        raise TypeError(f"The expression cannot be a {type(expression).__name__}; pass text.")
    options = cast(Options, {key: named.pop(key) for key in NAMES & named.keys()})
    values = offered_by(inputs) | named
    mentions, is_placed, doubts = _core.calc_survey(expression, list(values), list(named))
    for doubt in doubts:
        warn(doubt)
    numbers = [
        (name, number(value.data if is_labelled(value) else value, name))
        for name, value in values.items()
        if (name in named or (name, None) in mentions) and is_constant(value)
    ]
    # An array that is not used can still give the grid.
    keys = [it for it in mentions if not is_constant(values[it[0]])]
    if not keys:
        keys += [(name, None) for name in values if not is_constant(values[name])][:1]
    if not keys:
        raise TypeError("There is no array to evaluate it on; pass at least one.")
    arrays = [band_of(values[name], name, band) for name, band in keys]
    sizes = [array.size if is_labelled(array) else -1 for array in arrays]
    given = Inputs(arrays, options, sizes.index(max(sizes)))
    rule = expression, keys, numbers, choice(overflow, "overflow", ("error", "saturate", "wrap"))
    return given.hand_out(evaluated(given, arrays, rule, is_placed, z_scale, given.dtype), CALC)


def tested(given: Inputs, array: Any, test: Any) -> Raster:
    """An expression of a call's one array, which is `a`."""
    if not isinstance(test, str):
        raise TypeError(f"`targets` cannot be {test!r}; pass a test, or use `target_values`.")
    mentions, is_placed, doubts = _core.calc_survey(test, ["a"], [])
    for doubt in doubts:
        warn(doubt)
    if any(band for _, band in mentions):
        raise ValueError("`targets` cannot pick bands here; pass the result of `calc` instead.")
    return evaluated(given, [array], (test, [("a", None)], [], "saturate"), is_placed, None, None)


def offered_by(inputs: Any) -> dict[str, Any]:
    if is_instance(inputs, "xarray", "Dataset"):
        from ._xarray.datasets import variable

        names = (it for it in inputs.data_vars if isinstance(it, str) and it.isidentifier())
        return {name: variable(inputs, name) for name in names}
    if inputs is not None and not isinstance(inputs, Mapping):
        raise TypeError('An array needs a name, as in `calc("a + 1", a=array)`.')
    return dict(inputs or {})


def band_of(array: Any, name: str, band: int | None) -> Any:
    if band is None:
        return array
    if is_labelled(array):
        from ._xarray.grid import Grid

        array = Grid(array).data
    array = array if hasattr(array, "shape") else np.asarray(array)
    count = array.shape[-3] if array.ndim > 2 else 1
    if band > count:
        raise ValueError(f"{name!r} has {count} band(s), counted from 1, so no band {band}.")
    if array.ndim > 2 and is_labelled(array):
        return array.isel({array.dims[-3]: band - 1}, drop=True)
    return array[..., band - 1, :, :] if array.ndim > 2 else array


def evaluated(
    given: Inputs, arrays: list[Any], rule: Any, is_placed: bool, z_scale: Any, dtype: Any
) -> Raster:
    """`arrays` are the caller's, of which `given` has the rasters."""
    (expression, keys, numbers, overflow), library = rule, given.library
    cells = [raster.cells for raster in given.rasters]
    shape = np.broadcast_shapes(*(tuple(it.shape) for it in cells))
    if not shape or (is_placed and len(shape) < 2):
        raise ValueError(f"An array of shape {shape} is no raster; give it rows and columns.")
    place = given.place() if is_placed else NOWHERE
    meanings = list(zip(keys, map(library.meaning, given.rasters), strict=True))
    located = place.own[:3] + (None,) if place.transform else place.core
    size = tuple(max(it, 1) for it in shape[-2:]) if is_placed else (1, 1)
    compiled = expression, meanings, numbers, size, located, place.core
    # A bare array could not say that its nodata has changed.
    nodata, wanted = None if given.labels else given.nodata, None if dtype is None else dtype.str
    (name, mark), halo, measures, sloping = _core.calc_result(
        compiled, wanted, nodata, library.has_64_bits
    )
    if measures:
        place.check_stretch(shape)
    rests = [
        (raster[1:], given.heights_unit(place, z_scale, array) if index in sloping else 1.0)
        for index, (raster, array) in enumerate(zip(given.rasters, arrays, strict=True))
    ]
    task = Task(compiled, rests, np.dtype(name), (None if mark is None else int(mark), overflow))

    if 0 in shape:
        result = library.empty(shape, task.dtype)
    elif library.is_lazy and is_placed:
        from ._dask.calc import evaluate_lazily

        evaluate_block = partial(evaluate_part, library.worker, task)
        result = evaluate_lazily(evaluate_block, cells, halo, task.dtype)
    elif library.is_lazy:
        from ._dask.blocks import elementwise

        result = elementwise(partial(evaluate_cells, library.worker, task), cells, task.dtype)
    elif is_placed:
        result = evaluate_part(library, task, (0, 0), (0, 0), shape[-2:], *cells)
    else:
        result = evaluate_cells(library, task, *cells)
    return Raster(result, task.storing[0])


def evaluate_cells(library: NumPy, task: Task, *arrays: Any) -> Any:
    """For an expression to which places mean nothing, so that any shape can count as a raster."""
    shape = np.broadcast_shapes(*(tuple(array.shape) for array in arrays))
    if 0 in shape:
        return library.empty(shape, task.dtype)
    is_stack = len(shape) > 2 and any(tuple(array.shape) != shape for array in arrays)
    size = shape[-2:] if is_stack else (math.prod(shape[:-1]), shape[-1])
    if len(shape) != 2 and not is_stack:
        arrays = tuple(library.broadcast(array, shape).reshape(size) for array in arrays)
    task = task._replace(compiled=(*task.compiled[:3], size, *task.compiled[4:]))
    result = evaluate_part(library, task, (0, 0), (0, 0), size, *arrays)
    return result if tuple(result.shape) == shape else result.reshape(shape)


def evaluate_part(library: NumPy, task: Task, start: Any, at: Any, size: Any, *arrays: Any) -> Any:
    """The arrays begin at the row and column `start`, and the result has `size` cells from `at`."""
    shape, raster = np.broadcast_shapes(*(tuple(array.shape) for array in arrays)), task.compiled[3]
    sources = [
        (library.source(Raster(library.broadcast(array, shape), *rest)), z_scale)
        for array, (rest, z_scale) in zip(arrays, task.rests, strict=True)
    ]
    out, parts = library.empty((*shape[:-2], *size), task.dtype), [(raster, start), (raster, at)]
    _core.calc(library.site, task.compiled, parts, sources, library.lend(out), task.storing)
    return library.written(out)
