"""What `cost` adds in Python: its keywords, paths, and Dask. The solver is tested in Rust."""

import numpy as np
import pytest

import rasterkern as rk
from support import assert_same, hills, on_each_device, require, scattered, with_voids

SHAPE = (131, 90)
ALL = {"nearest_value": True, "direction": True, "to_cell": [(80, 125), (5, 60)]}


def serpentine(side):
    friction = np.ones((side, side), np.float32)
    friction[:, 1::2] = np.nan
    friction[-1, 1::4] = friction[0, 3::4] = 1
    return friction


@on_each_device
def test_places_barriers_and_heights_count(device):
    friction, wall = np.ones((1, 6), np.uint8), np.array([[0, 0, 0, 1, 0, 0]], bool)
    costs, numbers = rk.cost(
        friction, from_cell=[(1, 0), (5, 0)], barriers=wall, nearest_value=True, device=device
    )
    assert_same(costs, np.float32([[1, 0, 1, np.nan, 1, 0]]))
    assert_same(numbers, np.uint32([[1, 1, 1, 0, 2, 2]]))
    feet, sources = np.array([[0, 40, 80]]), np.array([[-3, 0, 0]], np.int8)
    along = rk.cost(2, sources=sources, elevation=feet, z_scale=0.1, cell_size=3, device=device)
    assert_same(along, np.float32([[0, 10, 20]]))
    stack = rk.cost(np.float32([[[1, 1, 1]], [[2, 2, 2]]]), sources=sources, device=device)
    assert stack.tolist() == [[[0, 1, 2]], [[0, 2, 4]]]


def test_paths_have_coordinates_and_lost_places_are_named():
    require("affine")
    from affine import Affine

    friction, place = np.float32([[1, 1, 1, np.nan, 1]]), Affine(10, 0, 100, 0, -10, 50)
    with pytest.warns(rk.RasterWarning) as heard:
        ends = [(125, 45), (145, 45), (900, 45)]
        _, paths = rk.cost(friction, origin=(105, 45), to=ends, transform=place)
    assert [it.message.args[0][:20] for it in heard] == [
        "1 destination(s) lie",
        "1 destination(s) are",
    ]
    assert paths[1:] == [None, None] and paths[0][1:] == (20, 20)
    assert paths[0].vertices[[0, -1]].tolist() == [[125, 45], [105, 45]]


def test_mistakes_are_explained():
    ones = np.ones((2, 3))
    for error, words, call in [
        (TypeError, "Pass one of", lambda: rk.cost(ones)),
        (TypeError, "need `elevation`", lambda: rk.cost(ones, sources=ones, walk=True)),
        (TypeError, "no array", lambda: rk.cost(1, from_cell=(0, 0))),
        (ValueError, "same rows", lambda: rk.cost(ones, sources=ones.T)),
        (ValueError, "negative at column 0", lambda: rk.cost(-ones, sources=ones)),
        (ValueError, "no cell is a source", lambda: rk.cost(ones, sources=0 * ones)),
        (ValueError, "0 or more", lambda: rk.cost(ones, sources=ones, max_cost=-1)),
    ]:
        with pytest.raises(error, match=words):
            call()


@on_each_device
@pytest.mark.parametrize("chunks", [40, (1, -1), -1])
def test_chunks_change_no_result(chunks, device):
    require("dask")
    import dask.array as da

    rough = {"friction": with_voids(hills(SHAPE)), "sources": scattered(SHAPE, 0.001)}
    for arrays, options in [
        (rough, ALL),
        (rough | {"elevation": hills(SHAPE, 2)}, {"walk": True, "cell_size": (90, 200)}),
        ({"friction": serpentine(70)[:, :9]}, {"from_cell": (0, 0), "nearest_value": True}),
    ]:
        lazy = {name: da.from_array(array, chunks) for name, array in arrays.items()}
        ours = rk.cost(lazy.pop("friction"), **lazy, **options, device=device)
        others = {name: array for name, array in arrays.items() if name != "friction"}
        whole = rk.cost(arrays["friction"], **others, **options, device="cpu")
        for result, expected in zip(
            *((it if type(it) is tuple else [it]) for it in (ours, whole)), strict=True
        ):
            if isinstance(expected, list):
                for path, same in zip(result, expected, strict=True):
                    assert_same(tuple(path), tuple(same))
            else:
                assert_same(result.compute(), expected)
