"""A cluster of worker processes, on an array of four times their memory."""

import ctypes
import os
import signal
import sys

import numpy as np
import pytest

import rasterkern as rk
from support import needs_gpu, require

require("dask", "distributed")
import cloudpickle  # noqa: E402
import dask  # noqa: E402
import dask.array as da  # noqa: E402
import psutil  # noqa: E402
from distributed import Client  # noqa: E402

# A worker that imported this module would start any GPU, and so pass its memory limit.
cloudpickle.register_pickle_by_value(sys.modules[__name__])

WORKERS, MEMORY_LIMIT, SIDE, CHUNK = 2, 400e6, 20_480, 1024
TARGETS = np.array([[SIDE - 1, SIDE - 1], [17, 9000], [12_345, 3]])


def cluster(workers, memory_limit):
    return Client(
        n_workers=workers, threads_per_worker=1, memory_limit=memory_limit, dashboard_address=None
    )


def own_memory():
    """After a computation, for which Dask imports any CuPy, SciPy and PyArrow that it finds."""
    rk.add(da.ones((2, 2)), 1, device="cpu").compute(scheduler="sync")
    return psutil.Process().memory_info().rss


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    assert SIDE**2 * 8 >= 4 * WORKERS * MEMORY_LIMIT
    with cluster(1, None) as unlimited:
        (taken,) = unlimited.run(own_memory).values()
    # Dask pauses a worker that is nearly full.
    if taken > MEMORY_LIMIT / 2:
        assert not os.environ.get("RASTERKERN_STRICT")
        pytest.skip(f"the installed packages alone take {taken / 1e6:.0f} MB of a worker's memory")
    spill = {"temporary-directory": str(tmp_path_factory.mktemp("spill"))}
    with dask.config.set(spill), cluster(WORKERS, MEMORY_LIMIT) as client:
        yield client


def places(location):
    return np.ogrid[tuple(slice(*span) for span in location)]


def made_by(function):
    """A function of rows and columns, as float64."""

    def block(block_info=None):
        return function(*places(block_info[None]["array-location"])).astype(float, copy=False)

    return da.map_blocks(block, chunks=2 * (SIDE // CHUNK * (CHUNK,),), meta=np.empty((0, 0)))


def worst_error(result, function, step=1, victim=None):
    """From a function, in every chunk. The first worker to reach the middle dies."""

    def error(block, block_info=None):
        if victim and block_info[0]["chunk-location"] == (10, 10) and not victim.exists():
            victim.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        rows, columns = places(block_info[0]["array-location"])
        expected = function(rows[::step], columns[:, ::step])
        return np.abs(block[::step, ::step] - expected).max(keepdims=True)

    return result.map_blocks(error, chunks=(1, 1), meta=np.empty((0, 0))).max().compute()


def to_targets(rows, columns):
    squares = [(rows - row) ** 2 + (columns - column) ** 2 for row, column in TARGETS]
    return np.sqrt(np.min(squares, 0)).astype("f4")


def are_targets(rows, columns):
    cells = np.zeros((rows.size, columns.size))
    for row, column in TARGETS:
        cells[np.ix_(rows.ravel() == row, columns.ravel() == column)] = 1
    return cells


def plane(rows, columns):
    return 2.0 * rows + 3.0 * columns


def test_proximity_survives_a_killed_worker(client, tmp_path):
    metres = rk.proximity(made_by(are_targets), device="cpu")
    assert worst_error(metres, to_targets, 7, tmp_path / "killed") == 0
    assert (tmp_path / "killed").exists()


def test_heat_keeps_a_plane_but_for_its_border(client):
    def bumped(rows, columns):
        # One step takes all of a chequer's heat to the other colour.
        return plane(rows, columns) + ((rows % 2 == 1) ^ (columns % 2 == 1))

    end = rk.heat(made_by(bumped), steps=5, device="cpu")
    inner = end[16:-16, 16:-16]
    assert worst_error(inner, lambda y, x: plane(y + 16, x + 16) + (y + x + 1) % 2, 3) == 0


def test_fill_mends_voids_where_chunks_meet(client):
    def holed(rows, columns):
        rows_near, columns_near = (
            (it > 99) & (it < SIDE - 99) & ((it + 9) % CHUNK < 15) for it in (rows, columns)
        )
        return np.where(rows_near & columns_near, np.nan, plane(rows, columns))

    assert worst_error(rk.fill(made_by(holed), device="cpu"), plane, 3) <= 0.01


def test_a_void_too_large_for_a_worker_is_explained():
    cells = da.pad(da.full((5000, 5000), np.nan, chunks=CHUNK), 9)
    with (
        cluster(1, 2e9),
        pytest.raises(MemoryError, match="needs .* of memory.*give the workers more"),
    ):
        rk.fill(cells).compute()


@needs_gpu
def test_workers_use_their_card():
    def has_a_context():
        driver, flags, is_active = ctypes.CDLL("libcuda.so.1"), ctypes.c_uint(), ctypes.c_int()
        driver.cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(is_active))
        return bool(is_active.value)

    cells = da.random.default_rng(1).random((4096, 4096), "f4", chunks=2048)
    with cluster(1, None) as client:
        assert not any(client.run(has_a_context).values())
        ours = rk.heat(cells, steps=2000).compute()
        assert all(client.run(has_a_context).values())
        np.testing.assert_array_equal(ours, rk.heat(cells.compute(), steps=2000))
