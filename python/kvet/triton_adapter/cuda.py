"""The calls of CUDA's driver API that Triton needs, as kvet's runtime exports them."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_int, c_uint, c_uint32, c_uint64, c_void_p
from typing import Any, NoReturn

_DEFAULT_SHARED_BYTES = 48 << 10
_PORTABLE_CLUSTER_BLOCKS = 8
_TENSOR_MAP_BYTES = 128

# CUfunction_attribute and CUlaunchAttributeID.
_REGISTERS, _MAX_DYNAMIC_SHARED_BYTES, _NON_PORTABLE_CLUSTER = 4, 8, 14
_COOPERATIVE, _CLUSTER_DIMENSION = 2, 4

# Triton numbers the float types as tensormap.replace does, and not as the driver does.
_DRIVERS_ELEMENT_TYPE = {8: 10, 9: 8, 10: 9}
_TF32 = 11
_PROMOTE_128_BYTES = 2


class _LaunchAttribute(ctypes.Structure):
    _fields_ = (("id", c_uint64), ("value", c_uint * 16))


class _LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared_bytes", c_uint),
        ("stream", c_void_p),
        ("attributes", ctypes.POINTER(_LaunchAttribute)),
        ("attribute_count", c_uint),
    )


class Cuda:
    def __init__(self, runtime: ctypes.CDLL) -> None:
        self._runtime = runtime

    def refuse(self, what: str) -> NoReturn:
        self._runtime.kvetReportUnsupported(what.encode())
        raise NotImplementedError(f"kvet does not support {what}")

    def load(self, ptx: bytes, name: str) -> tuple[int, int]:
        """The module and the function."""
        module, function = c_void_p(), c_void_p()
        self._call("cuModuleLoadData", byref(module), ptx)
        self._call("cuModuleGetFunction", byref(function), module, name.encode())
        return module.value or 0, function.value or 0

    def unload(self, module: int) -> None:
        self._runtime.cuModuleUnload(c_void_p(module))

    def registers_of(self, function: int) -> int:
        count = c_int()
        self._call("cuFuncGetAttribute", byref(count), _REGISTERS, c_void_p(function))
        return count.value

    def launch(
        self,
        function: int,
        parameters: Sequence[bytes],
        *,
        grid: Sequence[int],
        cluster: Sequence[int],
        threads: int,
        shared_bytes: int,
        stream: int,
        cooperative: bool,
    ) -> None:
        handle = c_void_p(function)
        if shared_bytes > _DEFAULT_SHARED_BYTES:
            self._call("cuFuncSetAttribute", handle, _MAX_DYNAMIC_SHARED_BYTES, shared_bytes)
        cluster_blocks = cluster[0] * cluster[1] * cluster[2]
        if cluster_blocks > _PORTABLE_CLUSTER_BLOCKS:
            self._call("cuFuncSetAttribute", handle, _NON_PORTABLE_CLUSTER, 1)
        attributes: list[Any] = [(_COOPERATIVE, (1,))] * cooperative
        attributes += [(_CLUSTER_DIMENSION, tuple(cluster))] * (cluster_blocks > 1)
        config = _LaunchConfig(
            tuple(side * blocks for side, blocks in zip(grid, cluster, strict=True)),
            (threads, 1, 1),
            shared_bytes,
            stream,
            (_LaunchAttribute * len(attributes))(*attributes),
            len(attributes),
        )
        pointers = (ctypes.c_char_p * len(parameters))(*parameters)
        self._call("cuLaunchKernelEx", byref(config), handle, pointers, None)

    def tensor_map(self, descriptor: Any, layout: dict[str, Any]) -> bytes:
        if layout.get("is_im2col"):
            self.refuse("tensor descriptors for im2col")
        element_type = _DRIVERS_ELEMENT_TYPE.get(layout["elem_type"], layout["elem_type"])
        rank = len(descriptor.shape)
        shape = list(descriptor.shape)
        if layout["fp4_padded"]:
            shape[-1] *= 2  # the driver counts elements, and Triton bytes
        strides = [stride * layout["elem_size"] for stride in descriptor.strides[:-1]]
        room = ctypes.create_string_buffer(2 * _TENSOR_MAP_BYTES)
        aligned = ctypes.addressof(room) + -ctypes.addressof(room) % _TENSOR_MAP_BYTES
        self._call(
            "cuTensorMapEncodeTiled",
            c_void_p(aligned),
            _TF32 if getattr(descriptor, "round_f32_to_tf32", False) else element_type,
            rank,
            c_void_p(descriptor.base.data_ptr()),
            (c_uint64 * rank)(*reversed(shape)),
            (c_uint64 * rank)(*reversed(strides)),
            (c_uint32 * rank)(*reversed(layout["block_size"])),
            (c_uint32 * rank)(*[1] * rank),
            0,  # not interleaved
            layout["swizzle"],
            _PROMOTE_128_BYTES,
            int(getattr(descriptor, "padding", "") == "nan"),
        )
        return ctypes.string_at(aligned, _TENSOR_MAP_BYTES)

    def _call(self, name: str, *arguments: object) -> None:
        if code := getattr(self._runtime, name)(*arguments):
            text = ctypes.c_char_p()
            self._runtime.cuGetErrorString(code, byref(text))
            raise RuntimeError(f"Triton Error [CUDA]: {(text.value or b'').decode()}")
