"""Distributed arrays, and their parts as NumPy arrays."""

from __future__ import annotations

import contextlib
import math
import operator
import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from . import _core
from ._calls import Handle, everywhere, pack_call
from ._errors import Error, Invalid

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike, NDArray

# In the order of claim_type, which starts at 1.
DTYPES = [np.dtype(code) for code in "f8 f4 i1 i2 i4 i8 u1 u2 u4 u8 c8 c16".split()]
_NUMBERS = int, float, complex, np.number
_FEW_ELEMENTS = 8192  # Fetching so many takes less time than a call at each place.


class _Owner:
    """Destroys an array when the last view of it is dropped."""

    def __init__(self, ref: bytes) -> None:
        self.ref = ref

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_finalizing():  # by when this module's globals may be gone
            with contextlib.suppress(Error):  # A retreat has destroyed it already.
                _core.operate("destroy", self.ref)


class _Part:
    """The base of a part's NumPy array. While it lives, the memory stays and does not move."""

    def __init__(self, hold: object, interface: dict[str, object]) -> None:
        self.hold = hold
        self.__array_interface__ = interface


class Array(Handle):
    """An array that is spread over a claim's places, or a box of one. It can go to other places.

    Slices are views. An integer index, or `numpy.asarray`, fetches a copy.
    """

    def __init__(self, record: _core.ArrayRecord, owner: _Owner | None, is_slice: bool) -> None:
        self._record, self._owner, self._is_slice = record, owner, is_slice
        self._ref, type_number, self.ndim, shape, halo = record
        self.dtype: np.dtype[Any] = DTYPES[type_number - 1]
        self.shape: tuple[int, ...] = shape[: self.ndim]
        self.halo: tuple[int, ...] = halo[: self.ndim]

    def _travel(self) -> tuple[Any, ...]:
        return Array, (self._record, None, self._is_slice)

    def __eq__(self, other: object) -> NoReturn:
        raise TypeError("a distributed array has no operators; use a kernel or numpy.asarray")

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<claims.Array {self.shape} of {self.dtype}>"

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a distributed array must be copied; local() gives a part as it is")
        values = np.empty(self.shape, self.dtype)
        _core.operate("get", self._ref, values)
        return np.asarray(values, dtype)

    def _select(self, key: object) -> tuple[Array, tuple[int, ...]]:
        """The box, and its shape without the axes that had an integer."""
        if key is Ellipsis:
            return self, self.shape
        keys = list(key) if isinstance(key, tuple) else [key]
        gap = next((i for i, k in enumerate(keys) if k is Ellipsis), len(keys))
        del keys[gap : gap + 1]
        if len(keys) > self.ndim:
            raise IndexError(f"{len(keys)} indices are too many for {self.ndim} dimensions")
        keys[gap:gap] = [slice(None)] * (self.ndim - len(keys))
        ranges = [_range_of(k, extent) for k, extent in zip(keys, self.shape, strict=True)]
        record = _core.box(self._ref, tuple(r.start for r in ranges), tuple(map(len, ranges)))
        kept = tuple(len(r) for k, r in zip(keys, ranges, strict=True) if isinstance(k, slice))
        return Array(record, self._owner, self._is_slice or record[3] != self._record[3]), kept

    def __getitem__(self, key: object) -> Any:
        if element := _core.element(self._ref, key):
            value = np.empty((), self.dtype)
            _core.operate("get", element, value)
            return value[()]
        box, shape = self._select(key)
        if len(shape) == self.ndim:
            return box
        values = np.asarray(box).reshape(shape)
        values.flags.writeable = False  # Else x[i][j] = 1 would be lost in silence.
        return values[()]

    def __setitem__(self, key: object, value: Array | ArrayLike) -> None:
        if isinstance(value, _NUMBERS) and (element := _core.element(self._ref, key)):
            _core.operate("put", element, np.asarray(value, self.dtype))
            return
        box, shape = self._select(key)
        if isinstance(value, Array) and (value.dtype, value.shape) == (box.dtype, box.shape):
            _core.operate("copy", box._ref, b"", value._ref)
            return
        source = np.asarray(value, self.dtype)
        if source.ndim == 0:
            _core.operate("fill", box._ref, source.tobytes())
        else:
            source = source if source.shape == shape else np.broadcast_to(source, shape)
            _core.operate("put", box._ref, np.ascontiguousarray(source))

    def fill(self, value: complex) -> None:
        self[...] = value

    def local(self, place: int | None = None, *, halo: bool = False) -> NDArray[Any]:
        """The part at the caller's place, or at another of this process, with no copy.

        It stays valid for good. Until it and its views are dropped, a move raises `Busy`.
        """
        hold, address, _, counts, strides = self._hold(place)
        if address == 0:
            return np.empty((0,) + counts[1 : self.ndim], self.dtype)
        steps = tuple(stride * self.dtype.itemsize for stride in strides[: self.ndim])
        widths = self.halo if halo else (0,) * self.ndim
        interface: dict[str, object] = {
            "version": 3,
            "typestr": self.dtype.str,
            "shape": tuple(n + 2 * width for n, width in zip(counts, widths, strict=False)),
            "strides": steps,
            "data": (address - sum(map(operator.mul, widths, steps)), False),
        }
        return np.asarray(_Part(hold, interface))

    def first(self, place: int | None = None) -> tuple[int, ...]:
        """The index in this array of the first element of `local(place)`."""
        return tuple(self._hold(place)[2][: self.ndim])

    def _hold(self, place: int | None) -> tuple[Any, ...]:
        claim, index = _core.here()
        if place is None:
            place = index if claim == _core.claim_of(self._ref) else 0
        return _core.hold(self._ref, place)

    def _reduce(self, name: str, options: dict[str, Any]) -> Any:
        if any(value is not None for value in options.values()):
            return getattr(np.asarray(self), name)(**options)
        if name == "sum" and self.dtype.kind in "iu" and self.dtype.itemsize < 8:
            # Claims would add in the narrow type, and overflow where NumPy does not.
            if self.size <= _FEW_ELEMENTS:
                return np.asarray(self).sum()
            request = pack_call(_sum_of_part, (self,), {})
            return np.sum(everywhere(_core.claim_of(self._ref), request))
        result = np.empty(1, self.dtype)
        _core.operate(name, self._ref, result)
        return result[0]

    def sum(self, **options: Any) -> Any:
        """Floats are added exactly, so the places make no difference.

        With NumPy's options, such as `axis`, NumPy works on a copy. So it is with min and max.
        """
        return self._reduce("sum", options)

    def min(self, **options: Any) -> Any:
        return self._reduce("min", options)

    def max(self, **options: Any) -> Any:
        return self._reduce("max", options)

    def dot(self, other: Array) -> float:
        """The sum of the products of matching elements, in any number of dimensions."""
        result = np.empty(1)
        _core.operate("dot", self._ref, result, getattr(other, "_ref", b""))
        return float(result[0])

    def exchange(self) -> None:
        """Fill the halos of the whole array."""
        _core.operate("exchange", self._ref)

    def rebalance(self) -> None:
        """Spread the whole array, and those like it, over the places as they are now."""
        _core.operate("rebalance", self._ref)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Replace a .npy file atomically."""
        if self._is_slice:
            raise Invalid("only a whole array can be saved, not a slice of it")
        _core.operate("save", self._ref, encode_path(path))


def _sum_of_part(array: Array) -> Any:
    return array.local().sum()


def encode_path(path: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise Invalid("the path has a null byte")
    return encoded + b"\0"


def _range_of(key: Any, extent: int) -> range:
    if not isinstance(key, slice):
        index = operator.index(key)
        if not -extent <= index < extent:
            raise IndexError(f"index {index} is outside an axis of {extent}")
        return range(index % extent, index % extent + 1)
    if key.step not in (None, 1):
        raise IndexError("a slice of a distributed array has no step; use numpy.asarray first")
    return range(extent)[key]


def _for_each_axis(name: str, value: int | Sequence[int], ndim: int) -> tuple[int, ...]:
    values = tuple(np.ravel(value).tolist()) * (ndim if np.ndim(value) == 0 else 1)
    if len(values) != ndim or min(values, default=0) < 0:
        raise Invalid(f"{name}={value!r} must be one value or one for each axis, and not negative")
    return tuple(map(operator.index, values))


def _make(
    claim: int,
    source: bytes | tuple[int, tuple[int, ...]],
    ndim: int,
    split: int | Sequence[int],
    halo: int | Sequence[int],
    periodic: bool | Sequence[bool],
    follow: bool,
) -> Array:
    axes = np.ravel(split).tolist()
    if ndim > 0 and not all(-ndim <= axis < ndim for axis in axes):
        raise Invalid(f"split={split!r} names an axis that an array of {ndim} dimensions lacks")
    splits = tuple(int(axis in axes or axis - ndim in axes) for axis in range(ndim))
    how = splits, _for_each_axis("halo", halo, ndim), _for_each_axis("periodic", periodic, ndim)
    if isinstance(source, bytes):
        record = _core.create(claim, source, 0, 0, (), *how, follow)
    else:
        record = _core.create(claim, b"", source[0], ndim, source[1], *how, follow)
    return Array(record, _Owner(record[0]), False)


def create(claim: int, shape: int | Sequence[int], dtype: DTypeLike, *how: Any) -> Array:
    if np.dtype(dtype) not in DTYPES:
        raise Invalid(f"a distributed array cannot hold {np.dtype(dtype)}")
    ndim = np.size(shape)
    source = DTYPES.index(np.dtype(dtype)) + 1, _for_each_axis("shape", shape, ndim)
    return _make(claim, source, ndim, *how)


def load(claim: int, path: str | os.PathLike[str], *how: Any) -> Array:
    encoded = encode_path(path)[:-1]
    try:
        ndim = np.load(path, mmap_mode="r").ndim
    except (OSError, ValueError, EOFError, AttributeError):
        ndim = 1  # Claims names the cause.
    return _make(claim, encoded, ndim, *how)
