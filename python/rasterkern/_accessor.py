"""`.rk`, on xarray's DataArrays and Datasets."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import xarray

from ._add import add
from ._calc import calc
from ._cost import cost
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

    def calc(self, expression: str, /, **named: Any) -> Any:
        """As `rasterkern.calc`. A DataArray is `a`, and a Dataset's variables have their names."""
        is_array = isinstance(self.data, xarray.DataArray)
        return calc(expression, {"a": self.data} if is_array else self.data, **named)

    add = method(add)
    aspect = method(aspect)
    cost = method(cost)
    distance = method(distance)
    fill = method(fill)
    heat = method(heat)
    hillshade = method(hillshade)
    proximity = method(proximity)
    slope = method(slope)
