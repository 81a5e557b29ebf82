"""Each operation on NumPy arrays, against references that share no code with it."""

from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import pytest

import rasterkern as rk
from support import assert_same, hills, on_each_device, require, scattered, with_voids


def upright(west, north, width, height):
    return SimpleNamespace(a=width, b=0, c=west, d=0, e=-height, f=north)


@on_each_device
@pytest.mark.parametrize(
    ("types", "constant", "expected"),
    [
        (["i2"], 1000, "i4"),
        (["u1", "u1"], 0, "u2"),
        (["?", "?"], 0, "u2"),
        (["u4", "i1"], -1, "i8"),
        (["i2"], 0.5, "f4"),
        (["i4"], 0.5, "f8"),
        (["f2", "f4"], 0, "f4"),
    ],
)
def test_sums_are_true(types, constant, expected, device):
    ends = [np.iinfo(it) if np.dtype(it).kind in "iu" else np.iinfo("i1") for it in types]
    arrays = [
        np.array([[it.min, 1, it.max]]).astype(own) for it, own in zip(ends, types, strict=True)
    ]
    true = sum(array.astype(float) for array in arrays) + constant
    assert_same(rk.add(*arrays, constant, device=device), true.astype(expected))


def test_sums_keep_64_bits_and_broadcast():
    assert rk.add(np.array([2**53 + 1]), np.int8(1)).tolist() == [2**53 + 2]
    cube, row = hills((2, 3, 4)), np.arange(4, dtype=np.int8)
    assert_same(rk.add(cube, row, cube[0]), cube.astype("i4") + row + cube[0])


def test_sums_that_do_not_fit_are_errors_or_as_asked():
    cells = np.array([[250, 1]], np.uint8)
    with pytest.raises(ValueError, match="1 cell.*`dtype`"):
        rk.add(cells, 10, dtype="uint8")
    assert rk.add(cells, 10, ot="Byte", overflow="saturate").tolist() == [[255, 11]]
    assert rk.add(cells, 10, dtype=np.uint8, overflow="wrap").tolist() == [[4, 11]]
    with pytest.raises(ValueError, match="equals its nodata"):
        rk.add(cells, 5, nodata=255)
    with pytest.raises(ValueError, match="does not fit"):
        rk.add(np.float32([3e38]), np.float32([3e38]))


@on_each_device
def test_missing_cells_stay_missing_in_a_sum(device):
    a, b = np.array([[1, -9, -9]], np.int16), np.array([[2, 3, -9]], np.int16)
    assert rk.add(a, b, nodata=-9, device=device).tolist() == [[3, -9, -9]]
    assert rk.add(a, b, nodata=-9, skip_nodata=True, device=device).tolist() == [[3, 3, -9]]
    assert_same(rk.add(a, 0.5, nodata=-9, device=device), np.float32([[1.5, np.nan, np.nan]]))
    masked = rk.add(np.ma.masked_equal(a, 1), b, device=device)
    assert masked.tolist() == [[None, -6, -18]]


def test_integers_reserve_a_nodata_only_if_a_cell_can_be_missing():
    assert rk.add([254.0, 255, 300], 0, dtype="u1", overflow="saturate").tolist() == [254, 255, 255]
    assert rk.proximity([[1, 0]], fixed_value=255, dtype="u1").tolist() == [[0, 255]]
    assert rk.heat(np.uint8([[255, 255]]), dtype="u1").tolist() == [[255, 255]]
    assert rk.add([1, np.nan], 1, dtype="i2", nodata=-9).tolist() == [2, -9]
    assert rk.fill([[1, np.nan, 3]], dtype="i2").tolist() == [[1, 2, 3]]
    with pytest.raises(ValueError, match="no nodata"):
        rk.add([1, np.nan], 1, dtype="i2")
    with pytest.raises(ValueError, match="does not fit"):
        rk.add(np.zeros(2, "i8"), -(2**63) - 1)


def test_what_is_missing_never_passes_for_a_value():
    assert rk.add(np.ones(2), np.ma.masked).mask.all()
    cells = np.ma.masked_equal(np.int16([[1, 2, -9999]]), -9999)
    assert rk.fill(cells, enclosed_only=True).filled().tolist() == [[1, 2, -9999]]
    assert rk.add(cells, 1).filled()[0, 2] == np.iinfo("i4").min
    assert rk.fill(np.float16([[1, -9999, 3]]), nodata=-9999).tolist() == [[1, 2, 3]]
    search = {"target_values": [False], "nearest_value": True, "max_distance": 1}
    assert rk.proximity(np.ma.array([[True, True, False]]), **search)[1].tolist() == [
        [None, False, False]
    ]


@on_each_device
def test_distances_on_a_plane(device):
    y, x = np.indices((40, 50))
    ours = rk.distance(x, transform=upright(100, 900, 3, 4), origin=(101.5, 890), device=device)
    np.testing.assert_allclose(ours, np.hypot(3 * x, 4 * (y - 2)), rtol=2e-7)
    assert rk.distance(x, device=device)[20, 25] == 0
    slant = rk.distance(x + 5, slant=True, from_cell=(0, 0), height=2, z_scale=2, device=device)
    np.testing.assert_allclose(slant, np.sqrt(x**2 + y**2 + (2 * x - 2) ** 2), rtol=2e-7)


@on_each_device
def test_distances_on_the_globe(device):
    require("pyproj")
    import pyproj

    (y, x), place = np.indices((18, 36)), {"transform": upright(-180, 90, 10, 10), "crs": 4326}
    lon, lat = x * 10.0 - 175, 85.0 - y * 10
    true = pyproj.Geod(ellps="WGS84").inv(lon, lat, 0 * lon + 175, 0 * lat + 45)[2]
    ours = rk.distance(x, from_lonlat=(175, 45), device=device, **place)
    np.testing.assert_allclose(ours, true, rtol=1e-6)
    np.testing.assert_allclose(rk.proximity(true == 0, device=device, **place), true, rtol=1e-6)


@on_each_device
@pytest.mark.parametrize("share", [0.001, 0.3])
def test_proximity_equals_brute_force(share, device):
    cells = scattered((45, 70), share)
    (y, x), (rows, columns) = np.indices(cells.shape), np.nonzero(cells)
    east, north = 3 * (columns - x[..., None]), 4 * (y[..., None] - rows)
    nearest = (east**2 + north**2).argmin(-1)[..., None]
    east, north = (np.take_along_axis(it, nearest, -1)[..., 0] for it in (east, north))
    metres, values, bearings = rk.proximity(
        cells, cell_size=(3, 4), nearest_value=True, direction=True, device=device
    )
    assert_same(metres, np.sqrt(east**2 + north**2).astype("f4"))
    assert_same(values, cells[rows, columns][nearest[..., 0]])
    expected = np.where(cells, np.nan, np.degrees(np.arctan2(east, north)) % 360)
    np.testing.assert_allclose(bearings, expected, atol=1e-4)


def test_proximitys_options():
    cells, nan = np.array([[5, 0, -1, 0, 0, 7]]), np.nan
    for options, expected in [
        ({"nodata": -1}, [0, 1, 2, 2, 1, 0]),
        ({"target_values": 7, "max_distance": "0.02km", "cell_size": 10}, [nan] * 3 + [20, 10, 0]),
        ({"target_values": [5], "nodata": -1, "keep_nodata": True}, [0, 1, nan, 3, 4, 5]),
        ({"target_values": [0], "fixed_value": 9}, [9, 0, 9, 0, 0, 9]),
        ({"target_values": [4], "max_distance": 9}, [nan] * 6),
    ]:
        assert_same(rk.proximity(cells, **options), np.float32([expected]))
    metres, values = rk.proximity(cells, nodata=-1, max_distance=1, nearest_value=True, dtype="u1")
    assert (metres.tolist(), values.tolist()) == ([[0, 1, 255, 255, 1, 0]], [[5, 5, -1, -1, 7, 7]])
    with pytest.warns(rk.RasterWarning, match="no target"):
        assert np.isnan(rk.proximity(np.stack([cells, 0 * cells]))[1]).all()


def diffused(start, steps, rate, sources):
    cells = np.where(sources, sources, start).astype(float)
    cells[np.isnan(start)] = np.nan
    for _ in range(steps):
        around = np.pad(cells, 1, constant_values=np.nan)
        sides = around[1:-1, :-2], around[1:-1, 2:], around[:-2, 1:-1], around[2:, 1:-1]
        cells = cells + (sources == 0) * rate * np.nansum([side - cells for side in sides], 0)
    return cells


@on_each_device
def test_heat_equals_a_plain_simulation(device):
    start, sources = with_voids(hills((40, 50))), scattered((40, 50), 0.01)
    expected = diffused(start, 30, 0.125, sources)
    run = {"steps": 30, "rate": 0.125, "sources": sources, "device": device}
    np.testing.assert_allclose(rk.heat(start, **run), expected, rtol=2e-6)
    wide = rk.heat(start + np.float64(1e-9), precision="f64", dtype=float, **run)
    np.testing.assert_allclose(
        wide, diffused(start + np.float64(1e-9), 30, 0.125, sources), rtol=1e-14
    )
    # Squares of 10 m take 0.2 * 100 / 2 = 10 s a step.
    run = {"diffusivity": 2, "time": timedelta(seconds=95), "cell_size": 10, "device": device}
    np.testing.assert_allclose(
        rk.heat(start, **run), diffused(start, 10, 0.19, 0 * sources), rtol=2e-6
    )


def test_heat_warns_of_lost_steps():
    start = np.tile(288 + 0.05 * np.cos(np.linspace(0, np.pi, 512), dtype="f4"), (64, 1))
    with pytest.warns(rk.RasterWarning, match="f64"):
        rk.heat(start, steps=20_000)


@on_each_device
@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "u8"])
def test_fill_mends_a_plane_and_keeps_the_rest(dtype, device):
    y, x = np.indices((30, 40))
    plane = (100 + 3 * x + 5 * y).astype(dtype)
    plane[0, 0] = 2**53 + 1 if dtype == "u8" else 1
    cells = plane.copy()
    cells[10:15, 12:22] = 0
    ours = rk.fill(cells, nodata=0, device=device)
    assert_same(ours[cells != 0], plane[cells != 0])
    np.testing.assert_allclose(ours, plane, atol=0.011, strict=True)


def test_fill_leaves_what_it_is_told_to():
    heights = hills((60, 70))
    cells = np.ma.masked_array(heights, np.isnan(with_voids(heights)))
    left = rk.fill(cells, enclosed_only=True)
    assert left.dtype == np.int16 and left.mask[-1, 0] and not left.mask[30, 35]
    assert_same(left[~cells.mask], cells[~cells.mask])
    near = rk.fill(with_voids(heights, -9).astype("f4"), nodata=-9, max_distance=2)
    assert np.isnan(near[30, 35]) and not np.isnan(near[12]).any()
    with pytest.warns(rk.RasterWarning, match="invents"):
        rk.fill(np.pad(heights, 20), nodata=0)


def test_a_stretched_projection_gets_a_warning():
    require("pyproj")
    with pytest.warns(rk.RasterWarning, match=r"measures 2\.0"):
        rk.proximity(np.eye(3), transform=upright(0, 8.4e6, 30, 30), crs="EPSG:3857")


@on_each_device
def test_a_plane_has_its_slope_aspect_and_shade(device):
    rows, columns = np.indices((40, 50))
    plane = np.ma.masked_array(30 * columns - 80 * rows, (rows == 9) & (columns == 9))
    options = {"cell_size": (30, 80), "device": device}
    slope, aspect = rk.slope(plane, **options), rk.aspect(plane, **options)
    np.testing.assert_allclose(slope.compressed(), np.degrees(np.arctan(2**0.5)), atol=1e-4)
    np.testing.assert_allclose(aspect.compressed(), 225, atol=1e-4)
    shade = rk.hillshade(plane, altitude=90, **options)
    assert_same(shade, np.ma.masked_array(np.full(plane.shape, 148, np.uint8), plane.mask))
    with pytest.raises(ValueError, match="from 0 to 90"):
        rk.hillshade(plane, altitude=91, **options)


def test_elevations_on_a_map_in_feet_are_in_feet():
    require("affine", "pyproj")
    from affine import Affine

    place = {"transform": Affine(8, 0, 1e6, 0, -8, 2e5), "crs": 2263, "percent": True}
    with pytest.warns(rk.RasterWarning, match="z_scale=1"):
        assert rk.slope([[0, 8]], **place)[0, 0] == pytest.approx(100)
    assert rk.slope([[0, 8]], z_scale=1, **place)[0, 0] == pytest.approx(328.083)


def test_elevations_in_degrees_without_a_crs_get_a_warning():
    require("affine")
    from affine import Affine

    with pytest.warns(rk.RasterWarning, match="look like degrees"):
        rk.slope([[0, 8]], transform=Affine(0.001, 0, -72, 0, -0.001, 45))
    assert rk.slope([[0, 8]], transform=Affine(8, 0, -72, 0, -8, 45))[0, 0] == pytest.approx(45)


@on_each_device
def test_two_slabs_settle_as_resistances_in_series(device):
    start, ends = np.zeros((2, 20), "f4"), np.pad(np.zeros((2, 18)), [(0, 0), (1, 1)])
    ends[:, 0], ends[:, -1] = 12, 1
    slabs, x = np.tile(np.repeat([1, 10], 10), (2, 1)), np.arange(20)
    profile = np.where(x < 10, 12 - 10 * x / 9.5, 1 + (19 - x) / 9.5)
    for duration in ({"steady": True}, {"time": 200}):
        result = rk.heat(start, diffusivity=slabs, sources=ends, device=device, **duration)
        np.testing.assert_allclose(result, [profile] * 2, atol=1e-4)


@on_each_device
def test_heat_wraps_and_gives_frames(device):
    frames = rk.heat([[8, 0, 0, 0]], steps=2, frames=2, wrap=True, device=device)
    assert frames.tolist() == [[[4, 2, 0, 2]], [[3, 2, 1, 2]]]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"steady": True, "time": 1}, "either"),
        ({"steady": True, "frames": 2}, "no frames"),
        ({"steady": True, "diffusivity": -1}, "diffusivity"),
        ({"diffusivity": np.ones((2, 2))}, "either"),
        ({"diffusivity": np.ones((3, 2)), "time": 1}, "`diffusivity` has the shape"),
        ({"diffusivity": [[1, 1], [1, np.inf]], "time": 1}, "column 1, row 1"),
        ({"frames": 0}, "frames"),
        ({"frames": 10**9}, "at most"),
    ],
)
def test_bad_runs_of_heat(options, words):
    with pytest.raises(ValueError, match=words):
        rk.heat(np.ones((2, 2)), **options)


@on_each_device
def test_fill_from_another_model(device):
    truth = hills((50, 70))
    other = np.ma.masked_array(truth - 17, np.indices(truth.shape)[1] == 60)
    filled = rk.fill(with_voids(truth, -1), from_=other, nodata=-1, device=device)
    assert np.array_equal(filled[:, :60], truth[:, :60])


def test_nearest_fills_booleans():
    water = np.ma.masked_array([[True, False, True, False]], [[0, 1, 1, 0]])
    assert rk.fill(water, method="nearest").tolist() == [[True, True, False, False]]


def test_nearest_refuses_codes_that_it_would_round():
    with pytest.raises(ValueError, match="would be rounded"):
        rk.fill(np.array([[2**53 + 1, 0, 0]]), nodata=0, method="nearest")
