"""Checksums of tensors and arrays. A large one is sampled, so that the cost has a bound."""

from __future__ import annotations

import ctypes
import math
import sys
import zlib
from functools import lru_cache
from typing import Any, NamedTuple

import torch

from ...record import torch_internals

MAX_WHOLE = 16_384  # elements
_SAMPLES = 256
_MAX_ROW = 2048
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2  # its multiples spread evenly over rows and columns


class Digest(NamedTuple):
    """What is known of the numbers in a tensor or an array."""

    shape: tuple[int, ...]
    checksum: int | None  # None where they were not read
    storage: int = 0
    version: int = 0
    is_parameter: bool = False

    def is_zero(self) -> bool:
        """Whether it is a single 0, or has no elements."""
        size = math.prod(self.shape)
        return size == 0 or (size == 1 and self.checksum == zlib.crc32(bytes(4)))

    def matches(self, other: Digest) -> bool:
        """Whether the numbers are the same. Parameters always match, since training moves them."""
        if self.shape != other.shape:
            return False
        if self.is_parameter and other.is_parameter:
            return True
        if self.checksum is None or other.checksum is None:
            return (self.storage, self.version) == (other.storage, other.version)
        is_whole = math.prod(self.shape) <= MAX_WHOLE
        is_written = self.storage == other.storage and self.version != other.version
        return self.checksum == other.checksum and (is_whole or not is_written)


def of_tensor(tensor: torch.Tensor, *, may_read: bool, may_wait: bool) -> Digest:
    """Digest a tensor. Its numbers are read from an accelerator only if `may_wait`."""
    is_parameter = isinstance(tensor, torch.nn.Parameter) or (
        tensor.requires_grad and torch_internals.is_leaf(tensor)
    )
    shape = () if tensor.is_nested else tuple(tensor.size())  # a lazy parameter's `shape` raises
    checksum = None
    if may_read and (tensor.is_cpu or (may_wait and tensor.is_cuda)) and _is_readable(tensor):
        checksum = _tensor_checksum(torch_internals.detach(tensor))
    return Digest(
        shape,
        checksum,
        torch_internals.storage(tensor),
        torch_internals.version(tensor),
        is_parameter,
    )


def _is_readable(tensor: torch.Tensor) -> bool:
    """Whether the tensor's memory can be read safely, and unseen by the user's tools."""
    if type(tensor) is not torch.Tensor or tensor.layout != torch.strided or tensor.is_nested:
        return False
    if tensor.is_quantized or tensor.is_complex() or torch_internals.are_ops_watched():
        return False
    # A storage that was freed under its tensor cannot be read.
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    needed = (tensor.storage_offset() + last + 1) * tensor.element_size()
    return tensor.numel() > 0 and tensor.untyped_storage().nbytes() >= needed


def _tensor_checksum(tensor: torch.Tensor) -> int | None:
    try:
        if tensor.numel() > MAX_WHOLE:
            tensor = tensor.take(_sampled_indices_tensor(tuple(tensor.shape)).to(tensor.device))
        # As float32, so that a change of dtype alone is no change. `numpy()` would pin the storage.
        numbers = tensor.to("cpu", torch.float32).resolve_neg().contiguous()
        return zlib.crc32(ctypes.string_at(numbers.data_ptr(), numbers.nbytes))
    except RuntimeError:  # a rare dtype lacks these ops
        return None


def of_array(array: Any, *, may_read: bool) -> Digest:
    """Digest a NumPy array. Without `may_read`, only its shape and identity are noted.

    A file that is mapped read-only cannot change, and is not read either.
    """
    numpy = sys.modules["numpy"]
    is_mapped = issubclass(type(array), numpy.memmap)
    plain = numpy.ndarray.view(array, numpy.ndarray)
    if not may_read or (is_mapped and not plain.flags.writeable):
        return Digest(plain.shape, None, id(array))
    sample = plain if plain.size <= MAX_WHOLE else plain.flat[_sampled_indices(plain.shape)]
    if sample.dtype.kind in "biuf":
        with numpy.errstate(all="ignore"):
            sample = sample.astype("float32")
    return Digest(plain.shape, zlib.crc32(sample.tobytes()))


@lru_cache(maxsize=32)
def _sampled_indices(shape: tuple[int, ...]) -> list[int]:
    """Flat indices: the first row, which shows a change to any column, and some all over."""
    size = math.prod(shape)
    spread = [int(size * (n * _GOLDEN_RATIO % 1)) for n in range(_SAMPLES)]
    return [*range(min(size // shape[0], _MAX_ROW)), *spread, size - 1]


@lru_cache(maxsize=32)
def _sampled_indices_tensor(shape: tuple[int, ...]) -> torch.Tensor:
    return torch.tensor(_sampled_indices(shape), device="cpu")
