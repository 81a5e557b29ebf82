"""Heat, or anything else that diffuses."""

from datetime import timedelta
from numbers import Real
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np

from . import _core
from ._add import FLOAT32, FLOAT64, can_be_missing, converted, floats
from ._input import SAME, Inputs, for_datasets, on_grid
from ._libraries import NumPy, Raster
from ._options import Options, choice, count, number, positive

STEPS, RATE = 90, 0.25
MOST_FRAMES = 65535
DURATIONS = "Pass either `steps` and `rate`, or both `diffusivity` and `time`, or `steady`."


class Run(NamedTuple):
    duration: Any
    zero_is_source: bool
    wrap: bool
    precision: str

    @property
    def is_steady(self) -> bool:
        return len(self.duration) == 1


class Scene(NamedTuple):
    start: Raster
    sources: Raster | None
    diffusivity: Raster | None


@for_datasets
def heat(
    cells: Any,
    /,
    *,
    steps: int | None = None,
    rate: float | None = None,
    diffusivity: Any = None,
    time: float | timedelta | np.timedelta64 | None = None,
    steady: bool = False,
    sources: Any = None,
    zero_is_source: bool = False,
    wrap: bool = False,
    frames: int | None = None,
    precision: Literal["auto", "f32", "f64"] = "auto",
    **options: Unpack[Options],
) -> Any:
    """Lets heat diffuse. None crosses the border or enters a missing cell.

    Parameters
    ----------
    cells
        The first temperatures.
    steps, rate
        So many steps of ``u += rate * (left + right + up + down - 4 * u)``. By default 90 for
        each frame, at the greatest stable rate of 0.25.
    diffusivity, time
        In place of those: square metres a second for so many seconds, on cells of their true size.
        The diffusivity is a number, or a raster on the same grid whose zero and missing cells
        insulate. Its greatest values, in any plane, set the number of steps for all. So with Dask
        it is computed at once.
    steady
        In place of steps or a time: solve for the state that heat settles in.
    sources
        A raster on the same grid, whose cells hold their value unless they are zero or missing.
    zero_is_source
        Let a zero among the sources hold its cell at zero.
    wrap
        Let the last column border on the first, as at the antimeridian of a global grid.
    frames
        Divide the run into so many parts, and return the temperatures after each, along a new
        first dimension. A DataArray calls it "step", or "elapsed" with the seconds.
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
    is_raster = diffusivity is not None and not is_number(diffusivity)
    others = {"sources": sources, "diffusivity": diffusivity if is_raster else None}
    given = Inputs([cells, *(it for it in others.values() if it is not None)], options)
    library, shape, rest = given.library, given.shape(), iter(given.rasters[1:])
    scene = Scene(
        given.rasters[0],
        *(None if it is None else on_grid(next(rest), name, shape) for name, it in others.items()),
    )
    chosen = choice(precision, "precision", ("auto", "f32", "f64"))
    if wrap:
        _core.check_wrap(given.place().core, shape[-2:])

    parts = 1 if frames is None else count(frames, "frames", 1)
    if parts > MOST_FRAMES:
        raise ValueError(f"`frames` cannot be {parts}; pass at most {MOST_FRAMES}.")
    duration: Any
    if not steady and diffusivity is None and time is None:
        steps = count(STEPS * parts if steps is None else steps, "steps")
        duration = steps, number(RATE if rate is None else rate, "rate")
        chosen = "f32" if chosen == "auto" else chosen
    elif (steps, rate) != (None, None) or bool(steady) != (time is None):
        raise ValueError(DURATIONS)
    else:
        place = given.place()
        place.check_stretch(shape)
        if steady:
            if frames is not None:
                raise ValueError("A steady state has no frames; leave `frames` out.")
            if not (is_raster or diffusivity is None):
                positive(diffusivity, "diffusivity")
            duration, chosen = (place.core,), "f64"
        elif diffusivity is None:
            raise ValueError(DURATIONS)
        elif scene.diffusivity is None:
            duration = number(diffusivity, "diffusivity"), seconds(time), place.core, False
        else:
            duration = greatest(library, scene.diffusivity, wrap), seconds(time), place.core, True
        fits = all(_core.fits_f32(library.meaning(raster)) for raster in given.rasters)
        may_be_f32 = fits and (given.dtype is None or given.dtype != FLOAT64)
        if chosen == "auto" and (is_raster or wrap or not may_be_f32):
            chosen = "f64"

    run = Run(duration, bool(zero_is_source), bool(wrap), chosen)
    dtype = FLOAT32 if given.dtype is None or given.dtype == FLOAT32 else FLOAT64
    dtype = dtype if library.has_64_bits else FLOAT32
    whole = shape if frames is None else (parts, *shape)
    steps = 0 if 0 in shape else _core.heat_steps(run, shape[-2:])
    if 0 in shape or not library.is_lazy:
        result = library.empty(whole, dtype)
    stops = [steps * part // parts for part in range(1, parts + 1)]
    if library.is_lazy and 0 not in shape:
        from ._dask.heat import diffuse_lazily

        result = diffuse_lazily(library, scene, run, stops, dtype)
        result = result[0] if frames is None else result
    elif 0 not in shape:
        lent = tuple(None if it is None else library.source_like(it, shape) for it in scene)
        _core.heat(library.site, run, (shape[-2:], (0, 0)), lent, stops, library.lend(result))
        result = library.written(result)
    if frames is not None and time is None:
        given.add_dimension("step", stops)
    elif frames is not None:
        moments = [duration[1] * (stop / steps if steps else 1) for stop in stops]
        given.add_dimension("elapsed", moments, units="s")
    end = floats(result, can_be_missing(library, scene.start))
    return given.hand_out(converted(library, end, given.dtype), SAME)


def is_number(value: Any) -> bool:
    """Or a mistake for one."""
    return isinstance(value, Real | str) or getattr(value, "ndim", None) == 0


def greatest(library: NumPy, diffusivity: Raster, wrap: bool) -> float:
    """Between any two neighbours."""
    shape = tuple(diffusivity.cells.shape)
    if 0 in shape:
        return 0.0
    if library.is_lazy:
        from ._dask.heat import greatest_in_chunks

        return greatest_in_chunks(library, diffusivity, bool(wrap))
    cells = library.source(diffusivity)
    return _core.greatest_diffusivity(library.site, (shape[-2:], (0, 0)), cells, bool(wrap))


def seconds(time: Any) -> float:
    if isinstance(time, timedelta):
        return time.total_seconds()
    if isinstance(time, np.timedelta64):
        return float(time / np.timedelta64(1, "s"))
    if isinstance(time, str):
        raise TypeError(f"`time` cannot be {time!r}; pass seconds, or a `timedelta`.")
    return number(time, "time")
