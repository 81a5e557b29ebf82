"""The keywords that all functions share, and the checking of plain values."""

import math
import operator
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
from numpy.typing import DTypeLike

Number: TypeAlias = int | float


class Options(TypedDict, total=False):
    """The keywords that every function takes.

    Attributes
    ----------
    cell_size
        Metres along a side of square cells, whatever the grid says; or a width and a height.
    transform
        The `affine.Affine` from a bare array's columns and rows to its coordinates.
    crs
        What those coordinates are in, as anything that pyproj takes.
    units
        "cells" measures in cells, as squares of side 1.
    nodata
        A value that marks missing cells, in every input.
    dtype
        The result's type. `ot` is the command line's name for it.
    device
        For arrays in the host's memory: "auto", "cpu", "gpu" or "gpu:N".
    threads
        The most cores to use. By default all, or one for each Dask task.
    """

    cell_size: float | tuple[float, float] | None
    transform: Any
    crs: Any
    units: Literal["metres", "cells"]
    nodata: Number | None
    dtype: DTypeLike | None
    ot: DTypeLike | None
    device: str
    threads: int | None


# A larger integer is not even a float.
MOST_BITS = 1000
NAMES = Options.__optional_keys__


def number(value: Any, name: str) -> Number:
    """A Python number, with all the bits of an integer."""
    if type(value) is float or (type(value) is int and value.bit_length() < MOST_BITS):
        return value
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    if isinstance(value, Integral) and abs(int(value)).bit_length() < MOST_BITS:
        return int(value)
    if isinstance(value, Real) and not isinstance(value, Integral):
        return float(value)
    raise TypeError(f"`{name}` cannot be this {type(value).__name__}; pass an ordinary number.")


def positive(value: Any, name: str) -> float:
    checked = float(number(value, name))
    if not 0 < checked < math.inf:
        raise ValueError(f"`{name}` cannot be {checked}; pass a finite number above 0.")
    return checked


def count(value: Any, name: str, least: int = 0) -> int:
    try:
        checked = operator.index(value)
    except TypeError:
        raise TypeError(f"`{name}` cannot be {value!r}; pass a whole number.") from None
    if not least <= checked < 2**63:
        raise ValueError(f"`{name}` cannot be {checked}; pass at least {least}, and below 2**63.")
    return checked


def pair(value: Any, name: str, parts: str) -> tuple[float, float]:
    try:
        first, second = (float(number(part, name)) for part in value)
    except (TypeError, ValueError):
        raise TypeError(f"`{name}` cannot be {value!r}; pass two numbers, ({parts}).") from None
    return first, second


def choice(value: Any, name: str, choices: tuple[str, ...]) -> str:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"`{name}` cannot be {value!r}; pass one of {choices}.")
    return value


def is_cell_type(dtype: np.dtype) -> bool:
    return dtype.kind in "iu" or (dtype.kind == "f" and dtype.itemsize in (4, 8))


def result_type(options: Options) -> np.dtype | None:
    wanted = options.get("dtype")
    if options.get("ot") is not None:
        if wanted is not None:
            raise TypeError("`ot` is another name for `dtype`; pass one of them.")
        wanted = options["ot"]
    if wanted is None:
        return None
    if isinstance(wanted, str):
        # GDAL's names are NumPy's with capitals, but for this one.
        wanted = "uint8" if wanted == "Byte" else wanted.lower()
    elif type(wanted).__module__ == "torch":
        wanted = str(wanted).removeprefix("torch.")
    dtype = np.dtype(wanted).newbyteorder("=")
    if not is_cell_type(dtype):
        raise TypeError(f"`dtype` cannot be {dtype}; pass an integer type, float32 or float64.")
    return dtype
