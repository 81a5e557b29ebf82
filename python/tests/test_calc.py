"""What `calc` adds in Python: names, bands, Datasets and laziness. Rust tests the language."""

import numpy as np
import pytest

import rasterkern as rk
from support import assert_same, hills, on_each_device, require, with_voids


@on_each_device
def test_types_are_true_and_shapes_broadcast(device):
    a, row = np.full((2, 3, 4), 200, np.uint8), np.arange(4, dtype=np.int8)
    assert_same(rk.calc("a * a", a=a, device=device), np.full(a.shape, 40000, np.uint16))
    assert_same(rk.calc("a - b * k", a=a, b=row, k=2, device=device), (a - row * np.int16(2)))
    assert_same(rk.calc("b > 1", b=row, device=device), (row > 1).astype(np.uint8))
    assert rk.calc("a + 1", a=np.array([[2**53 + 1]]), device=device).item() == 2**53 + 2
    assert rk.calc("a + 1", a=np.empty((0, 3), np.uint8)).shape == (0, 3)


@on_each_device
def test_missing_cells_stay_missing_and_undefined_ones_are_counted(device):
    a = np.ma.masked_array([[0, 2, 5]], [[0, 0, 1]], np.int16)
    with pytest.warns(rk.RasterWarning, match="In 1 cell"):
        result = rk.calc("1 / a", a=a, device=device)
    assert result.tolist() == [[None, 0.5, None]]
    assert rk.calc("a * 0", a=a.data, nodata=0, device=device).tolist() == [[255, 0, 0]]
    assert rk.calc("a + 1", a=a.data, nodata=-32768, device=device).dtype == np.int32


def test_bands_count_from_one_and_neighbours_from_the_cell():
    a = np.arange(12, dtype=np.float32).reshape(3, 2, 2)
    assert_same(rk.calc("a - a[2]", a=a), a - a[1])
    assert_same(rk.calc("coalesce(a[3][1, 0], -1)", a=a), np.float32([[10, 11], [-1, -1]]))
    assert rk.calc("0 * a + x() - y()", a=a[0], cell_size=10).tolist() == [[10, 20], [20, 30]]


def test_mistakes_are_explained():
    a = np.ones((2, 2))
    for error, words, call in [
        (ValueError, "nearest is 'height'", lambda: rk.calc("heigth", height=a)),
        (ValueError, "no meaning", lambda: rk.calc("__import__('os')", a=a)),
        (ValueError, "no band 2", lambda: rk.calc("a[2]", a=a)),
        (ValueError, "no raster", lambda: rk.calc("row() + a", a=a[0])),
        (TypeError, "needs a name", lambda: rk.calc("a", a)),
        (TypeError, "no array", lambda: rk.calc("a", a=1)),
    ]:
        with pytest.raises(error, match=words):
            call()
    with pytest.warns(rk.RasterWarning, match="does not use 'b'"):
        rk.calc("a", a=a, b=a)
    assert_same(rk.calc("crs", {"crs": a, "other": a}), a)


def test_datasets_lend_their_variables_and_their_grid():
    require("xarray", "pyproj")
    import xarray

    coords = {"lat": np.arange(89.5, -90, -1), "lon": np.arange(-179.5, 180)}
    ones = xarray.DataArray(np.ones((180, 360), np.uint8), coords, ("lat", "lon"))
    scene = xarray.Dataset({"land": ones, "share": ones / 4, "unused": ones})
    areas = scene.rk.calc("land * area() * share", crs="EPSG:4326")
    assert float(areas.sum()) == pytest.approx(510_065_622e6 / 4, rel=1e-6)
    assert_same(ones.rk.calc("a * y()").data[:, 0], coords["lat"])
    stack = xarray.concat([ones, ones * 3], "band").transpose("lat", "lon", "band")
    assert (stack.rk.calc("a[2] - a[1]") == 2).all()


@pytest.mark.parametrize("text", ["a * b + k", "a[2, -5] + slope(a) * b + row()"])
def test_chunks_change_no_cell_and_nothing_is_computed_early(text):
    require("dask")
    import dask
    import dask.array as da

    a, b = np.ma.masked_invalid(with_voids(hills((2, 60, 50)))), hills((60, 50))
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("it was computed")):
        lazy = rk.calc(text, {"k": 2}, a=da.from_array(a, (1, 7, 3)), b=da.from_array(b, 16))
    assert_same(lazy.compute(), rk.calc(text, {"k": 2}, a=a, b=b))


def test_a_test_picks_the_targets_of_proximity():
    heights = with_voids(hills((40, 50)))
    expected = rk.proximity(heights > 1200)
    assert_same(rk.proximity(heights, targets="a > 1200"), expected)
    expected[np.isnan(heights)] = np.nan
    assert_same(rk.proximity(heights, targets="a > 1200", keep_nodata=True), expected)
