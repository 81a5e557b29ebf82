"""Datasets, whose rasters are treated one by one."""

from collections.abc import Callable
from typing import Any

import xarray

from .grid import mapping_name, named_dims


def each_variable(function: Callable[..., Any], arguments: Any, keywords: Any) -> Any:
    """A Dataset of the results for the first one's rasters, or a tuple of such."""
    first = next(it for it in arguments if isinstance(it, xarray.Dataset))
    numeric = (name for name, it in first.data_vars.items() if it.dtype.kind in "biuf")
    names = [name for name in numeric if named_dims(first[name])]
    if not names:
        raise ValueError("No variable has x and y, or lon and lat; pass one as a DataArray.")
    results = {}
    for name in names:
        own = {key: variable(value, name) for key, value in keywords.items()}
        try:
            result = function(*(variable(value, name) for value in arguments), **own)
        except ValueError as error:
            raise ValueError(f"In {name!r}: {error}") from None
        results[name] = result if isinstance(result, tuple) else (result,)
    datasets = tuple(
        xarray.Dataset(dict(zip(names, arrays, strict=True)), attrs=first.attrs)
        for arrays in zip(*results.values(), strict=True)
    )
    return datasets if len(datasets) > 1 else datasets[0]


def variable(argument: Any, name: str) -> Any:
    """Of a Dataset, this variable with its CRS."""
    if not isinstance(argument, xarray.Dataset):
        return argument
    if name not in argument.data_vars:
        raise ValueError(f"Not every Dataset has {name!r}; pass their variables as DataArrays.")
    mapping = mapping_name(argument[name])
    return (argument.set_coords(mapping) if mapping in argument.data_vars else argument)[name]
