"""CuPy, PyTorch and JAX."""

import os
import signal
import threading

import numpy as np
import pytest

import rasterkern as rk
from support import CALLS, assert_same, hills, needs_gpu, scattered, with_voids

# JAX would take three quarters of the GPU's memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

CELLS = with_voids(hills((3, 67, 45)))
HOMES = [
    "torch-cpu",
    "jax-cpu",
    *(pytest.param(it, marks=needs_gpu) for it in ("cupy", "torch", "jax")),
]
# About a third of a second.
CYCLES = 600_000_000


def move(cells, home):
    name, _, device = home.partition("-")
    library = pytest.importorskip(name)
    if name == "torch":
        return library.from_numpy(cells).to(device or "cuda")
    return (
        library.device_put(cells, library.devices(device or "gpu")[0])
        if name == "jax"
        else library.asarray(cells)
    )


def back(results, like):
    if isinstance(results, tuple):
        return tuple(back(it, like) for it in results)
    assert type(results) is type(like) and results.device == like.device
    return (
        results.get()
        if type(like).__module__ == "cupy"
        else np.asarray(results.cpu() if hasattr(results, "cpu") else results)
    )


def travel(cells, **more):
    wanted = {"nearest_value": True, "direction": True}
    return rk.cost(2, sources=cells, elevation=cells, walk=True, cell_size=900, **wanted, **more)


@pytest.mark.parametrize("call", [*CALLS.values(), travel], ids=[*CALLS, "cost"])
@pytest.mark.parametrize("home", HOMES)
def test_the_same_kind_comes_out_with_the_same_bits(home, call):
    whole = np.nan_to_num(CELLS).astype("u2")
    for cells, options in [
        (CELLS, {}),
        (whole, {"nodata": 0}),
        (CELLS > 900, {}),
        (CELLS.astype("f2"), {}),
    ]:
        array = move(cells, home)
        for view in (lambda it: it, lambda it: it[1, 3:, 1:-2], lambda it: it[0].T):
            assert_same(back(call(view(array), **options), array), call(view(cells), **options))
        assert_same(back(array, array), cells)
        assert back(rk.heat(array[:, :0]), array).shape == (3, 0, 45)


@pytest.mark.parametrize("home", HOMES)
def test_options_that_read_or_write_other_types(home):
    cells, sources = with_voids(hills((67, 45)), -9), scattered((67, 45), 0.01)
    array = move(cells, home)
    for call in (
        lambda it, _: rk.fill(it, nodata=-9, enclosed_only=True),
        lambda it, _: rk.distance(it, nodata=-9, slant=True, from_cell=(5, 5), height=3),
        lambda it, _: rk.distance(it, nodata=-9, keep_nodata=True, dtype="int16"),
        lambda it, held: rk.heat(
            it, nodata=-9, sources=held, diffusivity=1, time=9, cell_size=(2, 3)
        ),
        lambda _, held: rk.proximity(held, max_distance=4, fixed_value=1, nearest_value=True),
    ):
        assert_same(back(call(array, move(sources, home)), array), call(cells, sources))


@pytest.mark.parametrize("home", HOMES)
def test_mistakes_are_explained_and_harm_nothing(home):
    array = move(CELLS, home)
    with pytest.raises(TypeError, match="one library"):
        rk.add(array, CELLS)
    with pytest.raises(TypeError, match="complex"):
        rk.heat(array * 1j)
    with pytest.raises(ValueError, match="infinite"):
        rk.heat(array / 0)
    with pytest.raises(ValueError, match="does not fit"):
        rk.add(array, 1, dtype="int8", nodata=-128)
    if "cpu" not in home:
        with pytest.raises(ValueError, match="leave `device` out"):
            rk.heat(array, device="cpu")
    assert_same(back(array + 1, array), CELLS + 1)
    assert_same(back(rk.heat(array), array), rk.heat(CELLS))


def test_jax_without_64_bits_and_under_jit():
    jax = pytest.importorskip("jax")
    array = jax.numpy.array([[2**31 - 2, 5]], "int32")
    assert rk.add(array, 1).tolist() == [[2**31 - 1, 6]]
    with pytest.raises(ValueError, match="does not fit"):
        rk.add(array, 2)
    with pytest.raises(ValueError, match="jax_enable_x64"):
        rk.heat(array, dtype="float64")
    with pytest.raises(TypeError, match="outside `jit`"):
        jax.jit(rk.heat)(array)


# These only queue their work.
QUEUED = {
    "add": lambda it: rk.add(it, it, 0.5),
    "distance": lambda it: rk.distance(it, keep_nodata=True),
    "proximity": lambda it: rk.proximity(it, target_values=[900, 901], cell_size=3),
    "slope": lambda it: rk.slope(it, cell_size=3),
}


@needs_gpu
@pytest.mark.parametrize("call", QUEUED.values(), ids=QUEUED)
@pytest.mark.parametrize("home", ["cupy", "torch"])
def test_work_follows_a_slow_producer_on_its_stream_and_the_host_does_not_wait(home, call):
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    stream, final = torch.cuda.Stream(), move(CELLS, home)
    with torch.cuda.stream(stream), cupy.cuda.Stream.from_external(stream):
        # The first time round loads the kernels and fills the allocators' caches.
        for cycles in (0, CYCLES):
            array = final * 0
            torch.cuda._sleep(cycles)
            array[...] = final
            result = call(array) + 0
            is_done = stream.query()
            stream.synchronize()
            host = back(result, final)
            del array, result
    assert not is_done
    assert_same(host, call(CELLS))


@needs_gpu
@pytest.mark.parametrize("call", QUEUED.values(), ids=QUEUED)
def test_work_follows_a_slow_producer_in_jax(call):
    jax = pytest.importorskip("jax")

    @jax.jit
    def slowly(cells, matrix):
        return cells + 0 * jax.numpy.linalg.matrix_power(matrix, 2**60)[0, 0]

    final, matrix = move(CELLS, "jax"), jax.numpy.eye(8192)
    for _ in range(2):
        result = call(slowly(final, matrix))
        is_done = result.is_ready()
        # Were the input's memory free again, these would take it.
        others = [final * number for number in range(4)]
        assert_same(back(result + 0, final), call(CELLS))
    assert not is_done and len(others) == 4


@needs_gpu
@pytest.mark.parametrize("call", [QUEUED["add"], rk.distance, rk.proximity, rk.heat, rk.fill])
def test_only_results_are_allocated(call):
    torch = pytest.importorskip("torch")
    array = torch.full((1024, 1024), 900.0, device="cuda")
    before = torch.cuda.memory_stats()["allocated_bytes.all.allocated"]
    result = call(array)
    taken = torch.cuda.memory_stats()["allocated_bytes.all.allocated"] - before
    assert taken == result.nbytes


@needs_gpu
def test_what_a_gpu_cannot_report_without_waiting():
    cupy = pytest.importorskip("cupy")
    huge = cupy.array([3e38, cupy.inf], "f4")
    assert_same(
        rk.add(huge, cupy.array([3e38, -cupy.inf], "f4")).get(), np.float32([np.inf, np.nan])
    )
    assert cupy.isnan(rk.proximity(cupy.zeros((9, 9)))).all()


@needs_gpu
def test_running_out_of_memory_and_ctrl_c_harm_nothing():
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    array = cupy.ones((8192, 8192), "f4")
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        rk.heat(array, steps=10**9)
    kept = torch.cuda.mem_get_info()[0]
    rk.release_memory()
    assert torch.cuda.mem_get_info()[0] >= kept + 2 * array.nbytes

    ballast = torch.empty(
        torch.cuda.mem_get_info()[0] - 3 * array.nbytes // 2, dtype=torch.uint8, device="cuda"
    )
    with pytest.raises(MemoryError, match="GPU memory"):
        rk.heat(array)
    del ballast
    torch.cuda.empty_cache()
    assert (
        (array + 1).sum()
        == 2 * array.size
        == 2 * torch.ones(array.shape, device="cuda").sum().item()
    )
    assert rk.heat(array).min() == 1


@pytest.mark.parametrize("home", HOMES)
def test_heat_warns_of_lost_steps(home):
    start = np.tile(288 + 0.05 * np.cos(np.linspace(0, np.pi, 512), dtype="f4"), (64, 1))
    with pytest.warns(rk.RasterWarning, match="f64"):
        rk.heat(move(start, home), steps=20_000)
