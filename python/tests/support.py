"""Inputs and comparisons that the tests share."""

import importlib.util
import os

import numpy as np
import pytest

import rasterkern as rk


def has_gpu():
    try:
        return rk.add([[1]], 1, device="gpu").item() == 2
    except RuntimeError:
        if os.environ.get("RASTERKERN_REQUIRE_GPU"):
            raise
        return False


needs_gpu = pytest.mark.skipif(not has_gpu(), reason="there is no GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=needs_gpu)])


def require(*modules):
    """Skips the caller for want of a package, or fails where set-up should have installed it."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            assert not os.environ.get("RASTERKERN_STRICT"), f"{module} is not installed"
            pytest.skip(f"{module} is not installed", allow_module_level=True)


def hills(shape, seed=1):
    """Rough terrain in whole metres, as int16."""
    y, x = np.indices(shape[-2:])
    waves = 900 + 600 * np.sin(x / 13) * np.cos(y / 17)
    return (waves + np.random.default_rng(seed).integers(0, 9, shape)).astype(np.int16)


def with_voids(heights, nodata=np.nan):
    """A lake, a slit, a notch in the border and some specks."""
    (height, width), (y, x) = heights.shape[-2:], np.indices(heights.shape[-2:])
    lake = np.hypot(x - width / 2, y - height / 2) < min(height, width) / 9
    slit, notch = (y == height // 5) & (x > 3) & (x < width - 4), (x < 3) & (y > height - 6)
    specks = np.random.default_rng(2).random(lake.shape) < 0.004
    cells = heights.astype(np.float32) if nodata != nodata else heights.copy()
    cells[..., lake | slit | notch | specks] = nodata
    return cells


def scattered(shape, share, seed=3):
    """Targets with the values 1 to 99: at least one in each raster."""
    random = np.random.default_rng(seed)
    cells = (random.random(shape) < share) * random.integers(1, 100, shape, np.int16)
    cells[..., random.integers(shape[-2]), random.integers(shape[-1])] = 50
    return cells


def assert_same(ours, expected):
    """The same types, masks and values."""
    if isinstance(expected, tuple):
        for pair in zip(ours, expected, strict=True):
            assert_same(*pair)
        return
    assert np.ma.isMaskedArray(ours) == np.ma.isMaskedArray(expected)
    np.testing.assert_array_equal(np.ma.getmaskarray(ours), np.ma.getmaskarray(expected))
    np.testing.assert_array_equal(np.ma.filled(ours, 0), np.ma.filled(expected, 0), strict=True)


# Each operation, with options that reach its other code.
CALLS = {
    "add": lambda cells, **more: rk.add(cells, cells, 0.5, **more),
    "calc": lambda cells, **more: rk.calc("if(a > 900, sqrt(a), a / 7)", a=cells, **more),
    "placed calc": lambda cells, **more: rk.calc(
        "slope(a) + coalesce(a[-2, 3], row()) * area() + col()", a=cells, **more
    ),
    "distance": lambda cells, **more: rk.distance(cells, slant=True, origin_elevation=9, **more),
    "proximity": lambda cells, **more: rk.proximity(
        cells, keep_nodata=True, nearest_value=True, direction=True, **more
    ),
    "heat": lambda cells, **more: rk.heat(cells, steps=7, **more),
    "fill": lambda cells, **more: rk.fill(cells, dtype="float32", **more),
    "slope": lambda cells, **more: rk.slope(cells, percent=True, z_scale=0.3, **more),
    "aspect": lambda cells, **more: rk.aspect(cells, **more),
    "hillshade": lambda cells, **more: rk.hillshade(cells, z_factor=0.1, dtype="float32", **more),
}
for_each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
