"""Fast, exact raster kernels for NumPy, CuPy, PyTorch, JAX, xarray and Dask.

Each function takes an array whose last two dimensions are rows and columns, and returns the same
kind on the same device. NaN and masked cells are missing. All take the keywords of `Options`.

>>> import numpy as np, rasterkern as rk
>>> rk.proximity(np.array([[1, 0], [0, 0]]), cell_size=(30, 40))
array([[ 0., 30.],
       [40., 50.]], dtype=float32)
"""

from importlib.util import find_spec

from ._add import add
from ._calc import calc
from ._core import VERSION, RasterWarning, release_memory
from ._cost import Path, cost
from ._distance import distance
from ._fill import fill
from ._heat import heat
from ._options import Options
from ._proximity import proximity
from ._terrain import aspect, hillshade, slope

if find_spec("xarray"):
    from . import _accessor  # noqa: F401

__version__ = VERSION
__all__ = [
    "Options",
    "Path",
    "RasterWarning",
    "add",
    "aspect",
    "calc",
    "cost",
    "distance",
    "fill",
    "heat",
    "hillshade",
    "proximity",
    "release_memory",
    "slope",
]
