"""The libraries whose arrays we take. None but NumPy is imported until one of its arrays comes."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._options import Number, Options, count, is_cell_type

DLPACK = (1, 0)
# What DLPack calls the stream that CUDA calls 0.
LEGACY_STREAM = 1
DEVICES = "cpu|gpu|gpu:[0-9]{1,9}"


class Raster(NamedTuple):
    """An array, and what its cells stand for."""

    cells: Any
    nodata: Number | None = None
    scale: float = 1.0
    offset: float = 0.0


def is_instance(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def has_rows(shape: tuple[int, ...], strides: tuple[int, ...], step: int) -> bool:
    """Whether cells are `step` apart along rows, and the rows follow each other's ends."""
    return (shape[-1] == 1 or strides[-1] == step) and (
        len(shape) == 1 or shape[-2] == 1 or strides[-2] >= shape[-1] * step
    )


def cell_type(dtype: np.dtype) -> np.dtype:
    """The type that such cells are computed as."""
    if dtype.kind == "b" or is_cell_type(dtype):
        return dtype if dtype.isnative else dtype.newbyteorder("=")
    if dtype.name in ("float16", "bfloat16"):
        return np.dtype(np.float32)
    raise TypeError(f"Cells cannot be {dtype}; convert the array to integers, float32 or float64.")


class NumPy:
    """One call's arrays and device. The other libraries differ from this one where they must."""

    xp: Any = np
    gpu: int | None = None
    stream = 0
    has_64_bits = True
    is_lazy = False

    def __init__(self, device: str = "auto", threads: int | None = None) -> None:
        self.device, self.threads = device, threads

    @property
    def site(self) -> tuple[str, int | None, int | None, int]:
        return self.device, self.threads, self.gpu, self.stream

    @property
    def worker(self) -> "NumPy":
        """What a Dask task computes with. As many of them run as there are cores."""
        return NumPy(self.device, self.threads or 1)

    def take_in(self, array: Any) -> Any:
        """The caller's array, with cells of a type that the kernels have."""
        array = array if np.ma.isMaskedArray(array) else np.asarray(array)
        return array.astype(cell_type(array.dtype), copy=False)

    def hand_out(self, array: Any) -> Any:
        """A result, as the kind of array that came in."""
        return array

    def dtype(self, array: Any) -> np.dtype:
        return array.dtype

    def is_masked(self, array: Any) -> bool:
        return isinstance(array, np.ma.MaskedArray)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype) -> Any:
        return np.empty(shape, dtype)

    def lend(self, array: Any) -> object:
        """A DLPack capsule: of the array itself, unless its strides rule that out."""
        if not (array.flags.aligned and has_rows(array.shape, array.strides, array.itemsize)):
            array = array.copy(order="C")
        return array.__dlpack__(max_version=DLPACK)

    def written(self, array: Any) -> Any:
        """An array from `empty`, once the work that fills it has been queued."""
        return array

    def source(self, raster: Raster) -> tuple[object, object, Number | None, float, float]:
        cells, nodata, scale, offset = raster
        if self.is_masked(cells):
            valid = ~np.ma.getmaskarray(cells)
            return self.lend(cells.data), self.lend(valid), nodata, scale, offset
        return self.lend(cells), None, nodata, scale, offset

    def source_like(self, raster: Raster, shape: tuple[int, ...]) -> Any:
        """Of a raster that goes with each of an array of this shape."""
        if len(raster.cells.shape) > 2:
            raster = raster._replace(cells=self.broadcast(raster.cells, shape))
        return self.source(raster)

    def meaning(self, raster: Raster) -> tuple[str, bool, Number | None, float, float]:
        cells, nodata, scale, offset = raster
        return self.dtype(cells).str, self.is_masked(cells), nodata, scale, offset

    def broadcast(self, array: Any, shape: tuple[int, ...]) -> Any:
        if tuple(array.shape) == shape:
            return array
        if isinstance(array, np.ma.MaskedArray):
            mask = np.broadcast_to(np.ma.getmaskarray(array), shape)
            return np.ma.MaskedArray(np.broadcast_to(array.data, shape), mask)
        return self.xp.broadcast_to(array, shape)

    def replace(self, array: Any, where: Any, value: Number) -> Any:
        return self.xp.where(where, array.dtype.type(value), array)

    def take(self, array: Any, indices: Any) -> Any:
        """Along the last dimension."""
        return self.xp.take_along_axis(array, indices, -1)

    def with_64_bits(self) -> AbstractContextManager[Any]:
        return nullcontext()


class Dask(NumPy):
    is_lazy = True

    def take_in(self, array: Any) -> Any:
        import dask.array

        if not isinstance(array, dask.array.Array):
            return dask.array.from_array(super().take_in(array), asarray=False)
        if not isinstance(array._meta, np.ndarray):
            raise TypeError("Dask's chunks must be NumPy arrays; convert them with `map_blocks`.")
        if any(np.isnan(array.shape)):
            raise ValueError("The chunks' sizes are unknown; call `compute_chunk_sizes` first.")
        array = array.astype(cell_type(array.dtype))
        sizes = tuple(tuple(filter(None, axis)) or (0,) for axis in array.chunks)
        return array.rechunk(sizes)

    def is_masked(self, array: Any) -> bool:
        return isinstance(array._meta, np.ma.MaskedArray)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype) -> Any:
        import dask.array

        return dask.array.empty(shape, dtype=dtype)


class CuPy(NumPy):
    def __init__(self, like: Any) -> None:
        super().__init__()
        self.xp, self.place, self.gpu = sys.modules["cupy"], like.device, like.device.id
        self.stream = self.xp.cuda.get_current_stream(self.gpu).ptr or LEGACY_STREAM
        if self.xp.cuda.runtime.getDevice() != self.gpu:
            raise ValueError(f"The array is not on CuPy's current GPU; use `with {like.device!r}`.")

    def take_in(self, array: Any) -> Any:
        dtype = cell_type(array.dtype)
        return array if dtype == array.dtype else array.astype(dtype)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype) -> Any:
        return self.xp.empty(shape, dtype)

    def lend(self, array: Any) -> object:
        if not has_rows(array.shape, array.strides, array.itemsize):
            array = array.copy(order="C")
        return array.__dlpack__(stream=self.stream)


class Torch(NumPy):
    """Tensors on a GPU. The work goes on PyTorch's own stream, so nothing need be ordered."""

    def __init__(self, like: Any) -> None:
        super().__init__()
        self.xp, self.place, self.gpu = sys.modules["torch"], like.device, like.device.index
        self.stream = self.xp.cuda.current_stream(self.place).cuda_stream or LEGACY_STREAM

    def take_in(self, array: Any) -> Any:
        array = plain_tensor(array)
        cell_type(self.dtype(array))
        return array

    def dtype(self, array: Any) -> np.dtype:
        return np.dtype(str(array.dtype).removeprefix("torch."))

    def empty(self, shape: tuple[int, ...], dtype: np.dtype) -> Any:
        return self.xp.empty(shape, dtype=getattr(self.xp, dtype.name), device=self.place)

    def lend(self, array: Any) -> object:
        if not has_rows(array.shape, array.stride(), 1):
            array = array.contiguous()
        return self.xp.utils.dlpack.to_dlpack(array)

    def replace(self, array: Any, where: Any, value: Number) -> Any:
        dtype = self.dtype(array)
        bits = int(dtype.type(value).view(f"i{dtype.itemsize}"))
        return self.signed(array).masked_fill(where, bits).view(array.dtype)

    def take(self, array: Any, indices: Any) -> Any:
        return self.signed(array).gather(-1, indices).view(array.dtype)

    def signed(self, array: Any) -> Any:
        """PyTorch has few operations on unsigned types."""
        return array.view(getattr(self.xp, f"int{8 * array.element_size()}"))


def plain_tensor(tensor: Any) -> Any:
    if tensor.layout != sys.modules["torch"].strided:
        raise TypeError("The tensor is sparse; call `to_dense` first.")
    tensor = tensor.detach().resolve_neg()
    return tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor


class HostTorch(NumPy):
    def take_in(self, array: Any) -> Any:
        return super().take_in(plain_tensor(array).resolve_conj().numpy())

    def hand_out(self, array: Any) -> Any:
        return sys.modules["torch"].from_numpy(array)


class HostJax(NumPy):
    def __init__(self, like: Any, device: str = "auto", threads: int | None = None) -> None:
        super().__init__(device, threads)
        self.jax, self.place = sys.modules["jax"], like.device
        self.has_64_bits = self.jax.config.jax_enable_x64

    def hand_out(self, array: Any) -> Any:
        return self.jax.device_put(array, self.place)


class Jax(HostJax):
    """Arrays on a GPU. JAX keeps its stream to itself, so DLPack orders ours with it both ways."""

    stream = LEGACY_STREAM
    # JAX would reuse an array's memory once it is dropped, so a thread holds it until we are done.
    keeper = ThreadPoolExecutor(1, "rasterkern")

    def __init__(self, like: Any) -> None:
        super().__init__(like)
        self.xp, self.gpu = self.jax.numpy, self.place.local_hardware_id
        self.lent: list[object] = []

    def take_in(self, array: Any) -> Any:
        return array.astype(cell_type(array.dtype))

    def hand_out(self, array: Any) -> Any:
        return array

    def empty(self, shape: tuple[int, ...], dtype: np.dtype) -> Any:
        return self.xp.zeros(shape, dtype, device=self.place)

    def lend(self, array: Any) -> object:
        self.lent.append(array.__dlpack__(stream=self.stream))
        return array.__dlpack__(stream=self.stream)

    def written(self, array: Any) -> Any:
        result = self.jax.dlpack.from_dlpack(Pending(array, self.site))
        self.keeper.submit(lambda _lent: result.block_until_ready(), self.lent)
        self.lent = []
        return result

    def with_64_bits(self) -> AbstractContextManager[Any]:
        return self.jax.enable_x64(True)


class Pending:
    """An array that our stream has yet to fill, as a producer of DLPack."""

    def __init__(self, array: Any, site: Any) -> None:
        self.array, self.site = array, site

    def __dlpack_device__(self) -> Any:
        return self.array.__dlpack_device__()

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> object:
        _core.hand_over(self.site, stream)
        return self.array.__dlpack__(stream=stream, **options)


def home_of(array: Any) -> tuple[str, Any]:
    """The name of an array's library, and its device there."""
    if isinstance(array, np.ndarray):
        return "NumPy", None
    if is_instance(array, "cupy", "ndarray"):
        return "CuPy", array.device
    if is_instance(array, "torch", "Tensor"):
        return "PyTorch", array.device
    if is_instance(array, "jax.core", "Tracer"):
        raise TypeError("JAX cannot trace rasterkern; call it outside `jit`, `vmap` and `grad`.")
    if is_instance(array, "jax", "Array"):
        return "JAX", array.device
    if is_instance(array, "dask.array", "Array"):
        return "Dask", None
    if hasattr(array, "__cuda_array_interface__"):
        raise TypeError(f"A {type(array).__name__} is not taken; wrap it with `cupy.asarray`.")
    return "NumPy", None


def library_of(arrays: list[Any], options: Options) -> NumPy:
    like, (name, place) = arrays[0], home_of(arrays[0])
    for other in map(home_of, arrays[1:]):
        if {name, other[0]} == {"NumPy", "Dask"}:
            name = "Dask"
        elif other[0] != name or other[1] != place:
            homes = " and ".join(f"{it} on {at or 'the CPU'}" for it, at in ((name, place), other))
            raise TypeError(f"The arrays are of {homes}; move them to one library and device.")

    device, threads = options.get("device", "auto"), options.get("threads")
    if device != "auto" and not (isinstance(device, str) and re.fullmatch(DEVICES, device)):
        raise ValueError(f"`device` cannot be {device!r}; pass auto, cpu, gpu or gpu:N.")
    threads = None if threads is None else count(threads, "threads", 1)
    library: NumPy
    match name:
        case "NumPy":
            return NumPy(device, threads)
        case "Dask":
            return Dask(device, threads)
        case "CuPy":
            library = CuPy(like)
        case "PyTorch" if place.type == "cpu":
            return HostTorch(device, threads)
        case "PyTorch" if place.type == "cuda":
            library = Torch(like)
        case "JAX" if getattr(place, "platform", None) == "cpu":
            return HostJax(like, device, threads)
        case "JAX" if getattr(place, "platform", None) == "gpu":
            library = Jax(like)
        case _:
            raise TypeError(f"The array is on {place}; move it to the CPU or to one NVIDIA GPU.")
    if device not in ("auto", "gpu", f"gpu:{library.gpu}"):
        raise ValueError(f"The array is on gpu:{library.gpu}; move it, or leave `device` out.")
    return library
