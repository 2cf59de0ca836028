"""Just enough of CUDA's driver API for a Python call that the simulated GPU can run."""

import ctypes

cuda = ctypes.CDLL("libcuda.so.1")


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"CUDA error {status}")


class Floats:
    def __init__(self, count: int) -> None:
        self.address, self.bytes = ctypes.c_void_p(), ctypes.c_size_t(4 * count)
        check(cuda.cuMemAlloc_v2(ctypes.byref(self.address), self.bytes))
        self.__cuda_array_interface__ = {
            "shape": (count,),
            "typestr": "<f4",
            "data": (self.address.value, False),
            "version": 3,
        }


def copy(to: Floats, source: Floats, stream: int) -> None:
    check(cuda.cuMemcpyDtoDAsync_v2(to.address, source.address, to.bytes, ctypes.c_void_p(stream)))


def wait(stream: int) -> None:
    check(cuda.cuStreamSynchronize(ctypes.c_void_p(stream)))


def is_capturing(stream: int) -> bool:
    status = ctypes.c_int()
    check(cuda.cuStreamIsCapturing(ctypes.c_void_p(stream), ctypes.byref(status)))
    return status.value != 0
