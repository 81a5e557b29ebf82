"""Every layout of NumPy array, bad input, and living in a Python process."""

import os
import signal
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest

import rasterkern as rk
from support import CALLS, assert_same, for_each_call, hills, on_each_device, with_voids

CELLS = with_voids(hills((37, 45)))


def read_only(cells):
    cells = cells.copy()
    cells.flags.writeable = False
    return cells


LAYOUTS = {
    "rows apart": lambda cells: np.pad(cells, 3)[3:-3, 3:-3],
    "a step": lambda cells: cells.repeat(2, 1)[:, ::2],
    "backwards": lambda cells: cells[::-1, ::-1].copy()[::-1, ::-1],
    "Fortran": np.asfortranarray,
    "big-endian": lambda cells: cells.astype(">f4"),
    "read-only": read_only,
    "unaligned": lambda cells: np.frombuffer(b"." + cells.tobytes(), "f4", offset=1).reshape(
        cells.shape
    ),
    "a field": lambda cells: np.rec.fromarrays([np.isnan(cells), cells])["f1"],
}


@on_each_device
@for_each_call
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_the_layout_changes_nothing(call, layout, device):
    cells = layout(CELLS)
    assert_same(call(cells, device=device), call(CELLS, device="cpu"))
    np.testing.assert_array_equal(cells, CELLS)


@for_each_call
def test_masks_and_nodata_are_as_nan(call):
    expected = call(CELLS)
    assert_same(call(np.nan_to_num(CELLS, nan=-5), nodata=-5), expected)
    masked = call(np.ma.masked_array(np.nan_to_num(CELLS, nan=7), np.isnan(CELLS)))
    is_tuple = isinstance(expected, tuple)
    assert_same(
        masked,
        tuple(map(np.ma.masked_invalid, expected)) if is_tuple else np.ma.masked_invalid(expected),
    )


@for_each_call
def test_leading_dimensions_are_looped_over(call):
    cube = with_voids(hills((3, 2, 37, 45))).transpose(1, 0, 2, 3)[:, ::-1]
    whole = np.array(call(cube))
    for index in np.ndindex(2, 3):
        assert_same(whole[..., *index, :, :], np.array(call(cube[index])))


@for_each_call
@pytest.mark.parametrize("shape", [(0, 0), (0, 5), (0, 4, 4)])
def test_empty_arrays_give_empty_results(call, shape):
    result = np.array(call(np.zeros(shape, "f4")))
    assert (result.shape[-len(shape) :], result.dtype) == (shape, np.float32)


@for_each_call
def test_booleans_are_0_and_1(call):
    assert_same(np.array(call(CELLS > 900)), np.array(call((CELLS > 900).view("u1"))))


def test_rows_that_lie_apart_are_not_copied():
    cells = np.ones((1000, 1200), "f4")[:, :1000]
    tracemalloc.start()
    result = rk.proximity(cells)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.1 * result.nbytes


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (TypeError, "complex64", lambda: rk.heat(CELLS.astype("c8"))),
        (TypeError, "open_rasterio", lambda: rk.fill("dem.tif")),
        (TypeError, "command line", lambda: rk.cost(CELLS, sources="roads.geojson")),
        (TypeError, "convert the array", lambda: rk.fill(None)),
        (ValueError, "rows and columns", lambda: rk.heat([1, 2, 3])),
        (TypeError, "no keyword 'cellsize'", lambda: rk.proximity(CELLS, cellsize=3)),
        (ValueError, "above 0", lambda: rk.proximity(CELLS, cell_size=-3)),
        (ValueError, "above 0", lambda: rk.proximity(CELLS, cell_size=np.nan)),
        (TypeError, "two numbers", lambda: rk.proximity(CELLS, cell_size=(1, 2, 3))),
        (ValueError, "no usable area", lambda: rk.proximity(CELLS, cell_size=1e300)),
        (TypeError, "from_gdal", lambda: rk.proximity(CELLS, transform=(0, 1, 0, 0, 0, -1))),
        (ValueError, "No cell is 3", lambda: rk.proximity(CELLS, target_values=[3])),
        (ValueError, "is empty", lambda: rk.proximity(CELLS, target_values=[])),
        (TypeError, "ordinary number", lambda: rk.proximity(CELLS, target_values="0")),
        (ValueError, "0 or more", lambda: rk.proximity(CELLS, max_distance=-1)),
        (ValueError, "not in metres", lambda: rk.proximity(CELLS, max_distance="2km")),
        (ValueError, "no length", lambda: rk.proximity(CELLS, max_distance="far")),
        (ValueError, "auto, cpu", lambda: rk.heat(CELLS, device="cuda")),
        (ValueError, "at least 1", lambda: rk.heat(CELLS, threads=0)),
        (ValueError, "at least 0", lambda: rk.heat(CELLS, steps=-1)),
        (ValueError, "too many", lambda: rk.heat(CELLS, steps=10**15)),
        (TypeError, "whole number", lambda: rk.heat(CELLS, steps=1.5)),
        (ValueError, "unstable", lambda: rk.heat(CELLS, rate=0.3)),
        (ValueError, "both `diffusivity`", lambda: rk.heat(CELLS, time=3)),
        (ValueError, "has the shape", lambda: rk.heat(CELLS, sources=CELLS[1:])),
        (ValueError, "column 1, row 0", lambda: rk.heat([[0, np.inf]])),
        (ValueError, "every cell is missing", lambda: rk.fill(CELLS * np.nan)),
        (ValueError, "above 0", lambda: rk.fill(CELLS, tolerance=0)),
        (ValueError, "pass one of", lambda: rk.fill(CELLS, method="idw")),
        (ValueError, "only one", lambda: rk.distance(CELLS, origin=(0, 0), from_cell=(0, 0))),
        (ValueError, "finite place", lambda: rk.distance(CELLS, from_cell=(np.nan, 0))),
        (ValueError, "missing cell", lambda: rk.distance(CELLS, slant=True)),
        (ValueError, "needs a CRS", lambda: rk.distance(CELLS, from_lonlat=(0, 0))),
        (TypeError, "no array", lambda: rk.add(1, 2)),
        (ValueError, "finite", lambda: rk.add(CELLS, np.inf)),
        (TypeError, "ordinary number", lambda: rk.add(CELLS, 10**400)),
        (ValueError, "broadcast", lambda: rk.add(CELLS, CELLS.T)),
        (TypeError, "integer type", lambda: rk.add(CELLS, 1, dtype=complex)),
        (MemoryError, "allocate", lambda: rk.distance(np.broadcast_to(0, (10**7, 10**7)))),
        (MemoryError, "needs", lambda: rk.fill(CELLS, memory=100)),
        (RuntimeError, "No GPU", lambda: rk.heat(CELLS, device="gpu:99")),
    ],
)
def test_bad_input_is_explained(error, words, call):
    with pytest.raises(error, match=words):
        call()


def test_another_thread_runs_meanwhile_and_ctrl_c_stops_a_long_run():
    # A shell's `&` leaves the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Left alone, this would run for hours. The timer needs the GIL.
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        rk.heat(np.ones((2000, 2000), "f4"), steps=10**10, device="cpu")
    assert rk.heat([[0, 8, 0]], steps=1).tolist() == [[2, 4, 2]]


def test_threads_share_the_functions():
    from concurrent.futures import ThreadPoolExecutor

    calls = 4 * list(CALLS.values())
    with ThreadPoolExecutor(4) as pool:
        for call, result in zip(
            calls, pool.map(lambda it: it(CELLS, threads=2), calls), strict=True
        ):
            assert_same(result, call(CELLS))


def test_importing_loads_no_driver_and_a_forked_child_works():
    script = """
import os, sys, rasterkern as rk
assert "libcuda" not in open("/proc/self/maps").read()
assert not {"cupy", "torch", "jax", "pyproj"} & set(sys.modules)
first = rk.heat([[0, 8, 0]])
if os.fork() == 0:
    os._exit(int((rk.heat([[0, 8, 0]]) != first).any()))
assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


def test_a_forked_child_does_not_wait_for_its_parents_threads():
    """Each input is large enough for its operation's plans and checks to be shared among cores."""
    script = """
import os, signal, sys
sys.path.insert(0, sys.argv[1])
import numpy as np, rasterkern as rk
from support import CALLS, assert_same
cells = np.random.default_rng(1).random((600, 600), np.float32) + 1
cells[cells < 1.5] = np.nan
gaps = np.ma.masked_array(np.full((1200, 1200), 7, np.int16), True)
gaps[::20] = 7
calls = [lambda call=call: call(cells, device="cpu") for call in CALLS.values()] + [
    lambda: rk.cost(np.nan_to_num(cells), sources=cells > 1.999, device="cpu"),
    lambda: rk.fill(gaps, method="laplace", device="cpu"),
    lambda: rk.heat(np.resize(cells, (1, 270_000)), steps=500, device="cpu"),
]
in_parent = [call() for call in calls]
if os.fork() == 0:
    signal.alarm(120)
    for call, expected in zip(calls, in_parent):
        assert_same(call(), expected)
    os._exit(0)
assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", script, os.path.dirname(__file__)], check=True)
