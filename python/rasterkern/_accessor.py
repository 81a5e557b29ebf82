"""`.rk`, on xarray's DataArrays and Datasets."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import xarray

from ._add import add
from ._distance import distance
from ._fill import fill
from ._heat import heat
from ._proximity import proximity
from ._terrain import aspect, hillshade, slope


def method(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(self: "Accessor", *arguments: Any, **keywords: Any) -> Any:
        return function(self.data, *arguments, **keywords)

    return call


@xarray.register_dataset_accessor("rk")
@xarray.register_dataarray_accessor("rk")
class Accessor:
    """rasterkern's functions, with this array as their first argument."""

    def __init__(self, data: Any) -> None:
        self.data = data

    add = method(add)
    aspect = method(aspect)
    distance = method(distance)
    fill = method(fill)
    heat = method(heat)
    hillshade = method(hillshade)
    proximity = method(proximity)
    slope = method(slope)
