"""Kernels: functions that run on pieces of arrays, on all cores of all places."""

from __future__ import annotations

import functools
import os
import pickle
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, overload

from . import _core, _interpret, _variants
from ._calls import pack, raise_failure
from ._definition import Definition
from ._signature import Signature, decode


class _Keys(dict[bytes, int | Signature]):
    """For each signature, the key of its compiled variant, or itself if it is interpreted."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition

    def __missing__(self, packed: bytes) -> int | Signature:
        signature = decode(packed)
        self.definition.check(signature)
        is_native = self.definition.c is not None or _variants.has_numba()
        self[packed] = _variants.add(self.definition, signature) if is_native else signature
        return self[packed]


class Kernel:
    """What `kernel` makes of a function. A call returns when all pieces are done."""

    def __init__(self, definition: Definition, identity: bytes) -> None:
        functools.update_wrapper(self, definition.function, updated=())
        self.definition = definition
        self._keys = _Keys(definition)
        self._roles = definition.roles.encode()
        self._arity = len(definition.passed.parameters)
        self._identity = identity
        _known[identity] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self._identity, pack(self.definition))

    def __call__(self, /, *args: object, **keywords: object) -> None:
        if keywords or len(args) != self._arity:
            bound = self.definition.passed.bind(*args, **keywords)
            bound.apply_defaults()
            args = bound.args
        outcome = _core.launch(self._keys, self._roles, args)
        if outcome is None:
            return
        if isinstance(outcome, bytes):
            raise_failure(*pickle.loads(outcome))
        _interpret.run(self.definition, outcome, args)


_known: weakref.WeakValueDictionary[bytes, Kernel] = weakref.WeakValueDictionary()
_arrived: dict[bytes, Kernel] = {}


def _arrive(identity: bytes, definition: bytes) -> Kernel:
    """A process has one copy of a kernel, or it would compile it again for each call there."""
    if (known := _known.get(identity)) is not None:
        return known
    return _arrived.setdefault(identity, Kernel(pickle.loads(definition), identity))


@overload
def kernel(function: Callable[..., object], /) -> Kernel: ...


@overload
def kernel(
    *,
    types: Sequence[str] | None = None,
    c: str | None = None,
    whole: Iterable[str] = (),
    halo: Iterable[str] = (),
    **options: Any,
) -> Callable[[Callable[..., object]], Kernel]: ...


def kernel(
    function: Callable[..., object] | None = None,
    /,
    *,
    types: Sequence[str] | None = None,
    c: str | None = None,
    whole: Iterable[str] = (),
    halo: Iterable[str] = (),
    **options: Any,
) -> Kernel | Callable[[Callable[..., object]], Kernel]:
    """Make a function run on matching pieces of its arrays.

    A parameter named `first` is not passed: it gets the index of the piece's first element.
    `types` states the others' types, `c` is a body in C, and `whole` names NumPy arrays that each
    piece reads uncut. `halo` names distributed arrays whose pieces include their halo, and are
    read-only. Other options, such as `fastmath` and `boundscheck`, go to Numba.
    """

    def decorate(function: Callable[..., object]) -> Kernel:
        return Kernel(Definition(function, types, c, whole, halo, options), os.urandom(16))

    return decorate if function is None else decorate(function)
