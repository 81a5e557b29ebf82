"""Heat, or anything else that diffuses."""

from datetime import timedelta
from typing import Any, Literal, Unpack

import numpy as np

from . import _core
from ._add import FLOAT32, FLOAT64, can_be_missing, converted, floats
from ._input import SAME, Inputs, for_datasets
from ._options import Options, choice, count, number

STEPS, RATE = 90, 0.25


@for_datasets
def heat(
    cells: Any,
    /,
    *,
    steps: int | None = None,
    rate: float | None = None,
    diffusivity: float | None = None,
    time: float | timedelta | np.timedelta64 | None = None,
    sources: Any = None,
    zero_is_source: bool = False,
    precision: Literal["auto", "f32", "f64"] = "auto",
    **options: Unpack[Options],
) -> Any:
    """Lets heat diffuse. None crosses the border or enters a missing cell.

    Parameters
    ----------
    cells
        The first temperatures.
    steps, rate
        So many steps of ``u += rate * (left + right + up + down - 4 * u)``. By default 90, at the
        greatest stable rate of 0.25.
    diffusivity, time
        In place of those: square metres a second for so many seconds, on cells of their true size.
    sources
        A raster on the same grid, whose cells hold their value unless they are zero or missing.
    zero_is_source
        Let a zero among the sources hold its cell at zero.
    precision
        The numbers to compute in. "auto" takes f32 for steps, and for a time if that is sure to do.
    **options
        See `Options`.

    Returns
    -------
    The last temperatures, as float32.

    Examples
    --------
    >>> import numpy as np, rasterkern as rk
    >>> rk.heat(np.array([[0, 8, 0]]), steps=1)
    array([[2., 4., 2.]], dtype=float32)
    """
    given = Inputs([cells] if sources is None else [cells, sources], options)
    library, scene, shape = given.library, given.rasters, given.shape()
    precision_name = choice(precision, "precision", ("auto", "f32", "f64"))
    if sources is not None:
        own = tuple(scene[1].cells.shape)
        if own[-2:] != shape[-2:] or np.broadcast_shapes(own, shape) != shape:
            raise ValueError(
                f"`sources` has the shape {own}; pass {shape[-2:]}, as the cells have."
            )

    duration: tuple[Any, ...]
    if diffusivity is None and time is None:
        steps = count(STEPS if steps is None else steps, "steps")
        duration = steps, number(RATE if rate is None else rate, "rate")
        precision_name = "f32" if precision == "auto" else precision
    elif diffusivity is None or time is None or steps is not None or rate is not None:
        raise ValueError("Pass either `steps` and `rate`, or both `diffusivity` and `time`.")
    else:
        place = given.place()
        place.check_stretch(shape)
        duration = number(diffusivity, "diffusivity"), seconds(time), place.core
        fits = all(_core.fits_f32(library.meaning(raster)) for raster in scene)
        if precision == "auto" and not (fits and (given.dtype is None or given.dtype != FLOAT64)):
            precision_name = "f64"

    run = duration, bool(zero_is_source), precision_name
    dtype = FLOAT32 if given.dtype is None or given.dtype == FLOAT32 else FLOAT64
    dtype = dtype if library.has_64_bits else FLOAT32
    if 0 in shape:
        result = library.empty(shape, dtype)
    elif library.is_lazy:
        from ._dask.heat import diffuse_lazily

        result = diffuse_lazily(library, scene, run, dtype)
    else:
        result, steps = library.empty(shape, dtype), _core.heat_steps(run, shape[-2:])
        held = None
        if sources is not None:
            spread = scene[1].cells if len(own) == 2 else library.broadcast(scene[1].cells, shape)
            held = library.source(scene[1]._replace(cells=spread))
        lent, part = (library.source(scene[0]), held), (shape[-2:], (0, 0))
        _core.heat(library.site, run, part, lent, steps, library.lend(result))
        result = library.written(result)
    end = floats(result, can_be_missing(library, scene[0]))
    return given.hand_out(converted(library, end, given.dtype), SAME)


def seconds(time: Any) -> float:
    if isinstance(time, timedelta):
        return time.total_seconds()
    if isinstance(time, np.timedelta64):
        return float(time / np.timedelta64(1, "s"))
    if isinstance(time, str):
        raise TypeError(f"`time` cannot be {time!r}; pass seconds, or a `timedelta`.")
    return number(time, "time")
