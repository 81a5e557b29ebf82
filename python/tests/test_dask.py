"""Dask arrays in any chunks, against the whole array."""

import numpy as np
import pytest

import rasterkern as rk
from support import (
    assert_same,
    for_each_call,
    hills,
    on_each_device,
    require,
    scattered,
    with_voids,
)

require("dask", "affine", "pyproj")
import dask  # noqa: E402
import dask.array as da  # noqa: E402
from affine import Affine  # noqa: E402
from dask.callbacks import Callback  # noqa: E402
from dask.sizeof import sizeof  # noqa: E402

SHAPE = (131, 203)
CHUNKINGS = {
    "square": 64,
    "ragged": ((1, 70, 0, 3, 57), (33, 1, 100, 69)),
    "one column": (-1, 1),
    "one row": (1, -1),
    "whole": -1,
}
for_each_chunking = pytest.mark.parametrize("chunks", CHUNKINGS.values(), ids=CHUNKINGS)
PLACES = {
    "squares": {},
    "oblong": {"transform": Affine.rotation(20) @ Affine.scale(0.1, -0.3)},
    "tile": {"transform": Affine(0.01, 0, 5, 0, -0.01, 61), "crs": 4326},
    "globe": {"transform": Affine(360 / 203, 0, -180, 0, -180 / 131, 90), "crs": 4326},
}
for_each_place = pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def computed(function, cells, chunks, **options):
    """The result from chunks, which is lazy and keeps them."""
    lazy = da.from_array(cells, chunks, asarray=False)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("it is not lazy")):
        results = function(lazy, **options)
    several = as_tuple(results)
    assert all(
        it.chunks == tuple(tuple(filter(None, axis)) for axis in lazy.chunks) for it in several
    )
    arrays = dask.compute(*several)
    assert [it.dtype for it in arrays] == [it.dtype for it in several]
    return arrays if isinstance(results, tuple) else arrays[0]


def check(function, cells, chunks, device="cpu", **options):
    assert_same(
        computed(function, cells, chunks, device=device, **options), function(cells, **options)
    )


@for_each_chunking
def test_sums_and_distances(chunks):
    cells = with_voids(hills(SHAPE), -9)
    check(lambda it, **more: rk.add(it, cells[0], 1000, **more), cells, chunks, nodata=-9)
    check(rk.distance, cells, chunks, nodata=-9, keep_nodata=True, **PLACES["globe"])
    check(rk.distance, cells, chunks, nodata=-9, slant=True, from_cell=(9, 80), **PLACES["tile"])


@for_each_chunking
@pytest.mark.parametrize("function", [rk.slope, rk.aspect, rk.hillshade])
def test_terrain(function, chunks):
    check(function, with_voids(hills(SHAPE), -9), chunks, nodata=-9, **PLACES["tile"])


@for_each_place
@for_each_chunking
def test_the_only_target_is_in_a_far_corner(chunks, place):
    cells = np.zeros(SHAPE, bool)
    cells[-1, -1] = True
    check(rk.proximity, cells, chunks, **place)


@on_each_device
@for_each_place
@pytest.mark.parametrize("share", [0.0003, 0.01, 0.4])
def test_proximity(share, place, device):
    cells = scattered(SHAPE, share)
    check(rk.proximity, cells, 64, device, **place)
    check(rk.proximity, cells, (50, 150), device, nearest_value=True, direction=True, **place)


def test_proximity_on_random_shapes_and_chunks():
    random = np.random.default_rng(7)
    for _ in range(40):
        shape, chunks = random.integers(1, 260, 2).tolist(), random.integers(9, 150, 2).tolist()
        cells = scattered(shape, 1e-4 ** random.random(), random)
        if random.random() < 0.4:
            # A lattice is full of ties.
            cells[:: random.integers(2, 40), :: random.integers(2, 40)] = 7
        globe = {"transform": Affine(360 / shape[1], 0, 0, 0, 170 / shape[0], -85), "crs": 4326}
        place = random.choice([PLACES["squares"], PLACES["oblong"], PLACES["tile"], globe])
        check(rk.proximity, cells, tuple(chunks), nearest_value=True, direction=True, **place)


def test_proximity_takes_few_tasks_for_each_chunk():
    lazy = da.zeros((40_960, 40_960), chunks=4096, dtype=bool)
    assert len(rk.proximity(lazy).dask) < 25 * lazy.npartitions


def test_proximity_without_a_target():
    check(rk.proximity, np.zeros(SHAPE), 64, max_distance=5, nearest_value=True)
    with pytest.raises(ValueError, match="Every cell is 0"):
        computed(rk.proximity, np.zeros(SHAPE), 64)


@for_each_chunking
def test_heat(chunks):
    cells, sources = with_voids(hills(SHAPE)), scattered(SHAPE, 0.002)
    check(rk.heat, cells, chunks, steps=37, sources=sources)
    check(rk.heat, cells, chunks, steps=0, sources=sources)


@on_each_device
@pytest.mark.parametrize("precision", ["auto", "f32", "f64"])
@pytest.mark.parametrize("gentle_columns", [0, 70])
def test_heat_on_real_ground(gentle_columns, precision, device):
    # One gentle slope makes `auto` take f64, for all chunks.
    cells = with_voids(np.random.default_rng(5).integers(0, 500, SHAPE))
    cells[:, :gentle_columns] = 288 + 1e-4 * np.arange(gentle_columns)
    run = {"diffusivity": 1, "time": 3e6, **PLACES["tile"]}
    check(rk.heat, cells, 50, device, precision=precision, **run)
    if precision == "auto":
        assert_same(
            rk.heat(cells, **run),
            rk.heat(cells, precision="f64" if gentle_columns else "f32", **run),
        )


def rocks(shape=SHAPE):
    return with_voids(10 ** np.random.default_rng(6).uniform(0, 2, shape))


def in_chunks(function, cells, chunks, **options):
    """As `computed`, for a call that computes as it is made, or changes the shape."""
    return function(da.from_array(cells, chunks), **options).compute()


@for_each_chunking
def test_heat_wraps(chunks):
    cells = with_voids(hills(SHAPE))
    check(rk.heat, cells, chunks, steps=70, wrap=True, sources=scattered(SHAPE, 0.002))


@on_each_device
@pytest.mark.parametrize("chunks", [64, (40, -1), CHUNKINGS["ragged"]], ids=str)
@pytest.mark.parametrize("precision", ["auto", "f32"])
def test_heat_among_materials(chunks, precision, device):
    # The fastest face of all is the one across the antimeridian.
    cells, diffusivity = with_voids(hills(SHAPE)), rocks()
    diffusivity[70, [0, -1]] = 300
    run = {"diffusivity": diffusivity, "time": 2e5, "wrap": True, **PLACES["globe"]}
    ours = in_chunks(rk.heat, cells, chunks, precision=precision, device=device, **run)
    assert_same(ours, rk.heat(cells, precision=precision, **run))


def test_a_bad_diffusivity_is_named_by_its_place_in_the_raster():
    diffusivity = np.pad([[-1.0]], ((90, 9), (0, 99)))
    with pytest.raises(ValueError, match="diffusivity at column 0, row 90"):
        rk.heat(da.zeros((100, 100), chunks=30), diffusivity=diffusivity, time=1, wrap=True)


def test_frames_and_the_steady_state():
    cells, sources = with_voids(hills((2, *SHAPE))), scattered(SHAPE, 0.002)
    run = {"steps": 50, "frames": 3, "sources": sources}
    assert_same(in_chunks(rk.heat, cells, 64, **run), rk.heat(cells, **run))
    check(rk.heat, cells, 64, steady=True, wrap=True, diffusivity=rocks(), sources=sources)


def test_heat_names_a_cell_by_its_place_in_the_raster():
    with pytest.raises(ValueError, match="column 80, row 90"):
        computed(rk.heat, np.pad([[np.inf]], ((90, 9), (80, 19))), 50)


def test_heat_takes_many_steps_between_exchanges():
    lazy = da.zeros((4096, 4096), chunks=2048, dtype="f4")
    assert sum(name.startswith("advance") for name in rk.heat(lazy, steps=1000).dask.layers) == 8
    with pytest.raises(ValueError, match="larger chunks"):
        rk.heat(lazy, steps=10**8)


@for_each_chunking
@pytest.mark.parametrize(
    "options",
    [{}, {"method": "laplace", "enclosed_only": True}, {"max_distance": 4000, **PLACES["tile"]}],
)
def test_fill(chunks, options):
    cells = with_voids(hills(SHAPE))
    ours = computed(rk.fill, cells, chunks, tolerance=0.005, **options)
    np.testing.assert_allclose(ours, rk.fill(cells, tolerance=1e-6, **options), rtol=0, atol=0.005)
    assert_same(ours[~np.isnan(cells)], cells[~np.isnan(cells)])


@for_each_chunking
def test_fill_from_another_model_and_by_the_nearest(chunks):
    cells, other = with_voids(hills(SHAPE)), hills(SHAPE, seed=9) + 30.0
    other[60:70, 95:130] = np.nan
    ours = computed(rk.fill, cells, chunks, from_=other)
    np.testing.assert_allclose(ours, rk.fill(cells, from_=other, tolerance=1e-6), rtol=0, atol=0.02)
    check(rk.fill, cells, chunks, method="nearest", **PLACES["oblong"])


@pytest.mark.filterwarnings("ignore:The fill invents")
def test_fill_of_speckle_and_of_whole_chunks():
    cells = hills(SHAPE).astype("f4")
    cells[np.random.default_rng(4).random(SHAPE) < 0.08] = cells[20:90, :70] = np.nan
    np.testing.assert_allclose(
        computed(rk.fill, cells, 17), rk.fill(cells, tolerance=1e-6), rtol=0, atol=0.01
    )
    with pytest.raises(MemoryError, match="needs.*more memory"):
        computed(rk.fill, cells, 17, memory=200_000)
    with pytest.raises(ValueError, match="every cell is missing"):
        computed(rk.fill, cells * np.nan, 17)


@for_each_call
def test_masked_chunks_with_leading_dimensions(call):
    heights = hills((2, 3, 70, 90))
    cells = np.ma.masked_array(heights, np.isnan(with_voids(heights)))
    ours, expected = computed(call, cells, (1, 2, 40, 50)), call(cells)
    for own, whole in zip(as_tuple(ours), as_tuple(expected), strict=True):
        assert_same(np.ma.getmaskarray(own), np.ma.getmaskarray(whole))
        np.testing.assert_allclose(own.filled(0), whole.filled(0), atol=0.02, strict=True)


@for_each_call
def test_empty_arrays(call):
    assert np.array(dask.compute(call(da.zeros((0, 5), dtype="f4")))).size == 0


@for_each_call
def test_no_task_holds_the_whole_array(call):
    cells, sizes = with_voids(hills((1024, 1024))), []
    lazy = da.from_array(cells, 256)
    with Callback(posttask=lambda key, result, *_: sizes.append(sizeof(result))):
        dask.compute([it.max() for it in as_tuple(call(lazy))])
    assert max(sizes) < cells.nbytes / 4


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)
