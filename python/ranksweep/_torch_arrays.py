"""torch's tensors as arrays."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import torch

from ranksweep._arrays import CACHE_LINE, HOST_PART, Array, Index, MovableArray, UnreadableError

_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_GPU_ALIGNMENT = 512
_TRIVIAL_STEPS = ("ToCopy", "Clone", "View", "Transpose", "Permute", "Mul", "Div")


def whole(node: Any) -> Any:
    """A distributed tensor gathered from its ranks, and a sparse one made dense."""
    if not isinstance(node, torch.Tensor) or (type(node) is torch.Tensor and _is_dense(node)):
        return node
    tensor: Any = node
    if hasattr(tensor, "full_tensor"):
        tensor = tensor.detach().full_tensor()
    if hasattr(tensor, "trigger_wait"):
        tensor = tensor.trigger_wait()
    if tensor.is_quantized:
        return tensor.dequantize()
    return tensor if tensor.layout == torch.strided or tensor.is_nested else tensor.to_dense()


def has_history(tensor: torch.Tensor) -> bool:
    """Whether its gradient would go on into more than a cast, a view or a factor."""
    node: Any = tensor.grad_fn
    while node is not None:
        parents = [parent for parent, _ in node.next_functions if parent is not None]
        if len(parents) > 1 or (parents and not node.name().startswith(_TRIVIAL_STEPS)):
            return True
        node = parents[0] if parents else None
    return False


def _is_dense(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and not (tensor.is_quantized or tensor.is_nested)


def _why_unreadable(tensor: torch.Tensor) -> str:
    own_dispatch = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    if own_dispatch:
        return f"a {type(tensor).__name__}, which hides its memory; use the tensors inside it"
    if not _is_dense(tensor):
        return "a sparse, nested or quantised tensor; use the dense tensors that it is made of"
    if tensor.device.type not in ("cpu", "cuda"):
        return f"a tensor on {tensor.device}; make it on case.device"
    reach = sum((n - 1) * stride for n, stride in zip(tensor.shape, tensor.stride(), strict=True))
    end = (tensor.storage_offset() + reach + 1) * tensor.element_size()
    if tensor.numel() > 0 and tensor.untyped_storage().nbytes() < end:
        return "a tensor whose storage has been freed; keep its data alive"
    return ""


class TorchArray(MovableArray):
    raw: torch.Tensor

    def __init__(self, raw: torch.Tensor) -> None:
        size = raw.element_size()
        strides = [stride * size for stride in raw.stride()]
        super().__init__(raw, str(raw.dtype).removeprefix("torch."), raw.shape, strides, size)
        self.on_gpu = raw.is_cuda
        # Unlike `detach`, this hides writes from autograd, which would take them for the user's.
        self._data = raw.data if type(raw) is torch.Tensor else raw.data.as_subclass(torch.Tensor)
        is_ordinary = self.epsilon or self.dtype.startswith(("bool", "int", "uint"))
        if not is_ordinary:
            # Packed formats and bare exponents have no arithmetic and no conversion.
            self._data = self._data.view(_INTEGERS[size])

    @staticmethod
    def of(raw: torch.Tensor, gpu: int | None) -> "TorchArray":
        if raw.is_cuda and raw.device.index != gpu:
            place = "a CPU" if gpu is None else f"cuda:{gpu}"
            raise UnreadableError(
                f"a tensor on {raw.device}, but this rank times {place}; make it on case.device"
            )
        if reason := _why_unreadable(raw):
            raise UnreadableError(reason)
        return TorchArray(raw)

    @property
    def address(self) -> int:
        return self._data.data_ptr()

    def owner(self) -> Any:
        return self._data.untyped_storage()

    def __getitem__(self, index: Index) -> Array:
        return TorchArray(self._data[index]) if index else self

    def numbers(self) -> Array:
        if not self.is_complex:
            return self
        return TorchArray(torch.view_as_real(self._data.resolve_conj()))

    def bits(self) -> Array:
        if self.is_complex:
            return self.numbers().bits()
        return TorchArray(self._data.resolve_neg().view(_INTEGERS[self.item_bytes]))

    def read(self, dtype: str | None) -> Any:
        # One copy takes less time than the many kernels that would follow.
        values = self._data.cpu() if self.size <= HOST_PART else self._data
        values = values.resolve_conj().resolve_neg()
        return values if dtype is None else values.to(getattr(torch, dtype))

    # Inference mode may write to any tensor, whatever it is to autograd.
    @torch.inference_mode()
    def write(self, values: Any) -> None:
        if isinstance(values, int | float):
            if not self.on_gpu or self.size > HOST_PART:
                self._data.fill_(values)
                return
            values = np.full(self.shape, values)
        if not isinstance(values, torch.Tensor):
            values = torch.from_numpy(np.array(values))
        self._data.copy_(values.to(self._data.dtype))

    @torch.inference_mode()
    def copy_from(self, other: Array) -> None:
        if isinstance(other, TorchArray):
            self._data.copy_(other._data)
        else:
            self.write(other.read_on_host())

    @torch.inference_mode(False)
    def snapshot(self, dtype: str | None = None) -> Array:
        wanted = self._data.dtype if dtype is None else getattr(torch, dtype)
        copy = self._data.to(wanted, copy=True, memory_format=torch.contiguous_format)
        return TorchArray(copy if dtype else copy.view(self.raw.dtype))

    def alias(self) -> Array:
        return self.view_in(self, 0)

    def _on_storage(self, dtype: torch.dtype, offset: int, shape: Any, strides: Any) -> Any:
        """Makes a tensor that begins `offset` bytes after this one."""
        start = self._data.storage_offset() * self.item_bytes + offset
        empty = torch.empty(0, dtype=dtype, device=self._data.device)
        return empty.set_(self._data.untyped_storage(), start // dtype.itemsize, shape, strides)

    def memory(self, size: int) -> MovableArray:
        return TorchArray(self._on_storage(torch.uint8, 0, (size,), (1,)))

    def placement(self) -> tuple[Hashable, int]:
        alignment = _GPU_ALIGNMENT if self.on_gpu else CACHE_LINE
        return (self._data.device, self._data.is_pinned()), self.address % alignment

    @torch.inference_mode(False)
    def new_memory(self) -> MovableArray:
        _, shift = self.placement()
        block = self._data.new_empty(shift + self.size, pin_memory=self._data.is_pinned())
        return TorchArray(block[shift:])

    # A tensor from inference mode could not serve a variant that trains.
    @torch.inference_mode(False)
    def view_in(self, memory: MovableArray, offset: int) -> Array:
        assert isinstance(memory, TorchArray)
        raw = self.raw
        view = memory._on_storage(raw.dtype, offset, raw.shape, raw.stride())
        view = view.conj() if raw.is_conj() else view
        view = torch._neg_view(view) if raw.is_neg() else view
        if type(raw) is not torch.Tensor:
            view = torch.Tensor._make_subclass(type(raw), view)
        # Serving frameworks hang a weight's scales and layout on it.
        vars(view).update(vars(raw))
        return TorchArray(view.requires_grad_(raw.requires_grad))
