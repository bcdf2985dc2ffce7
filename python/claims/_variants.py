"""Compiled kernels by key. An address means nothing on another rank, so launches carry keys.

A rank that meets a new key fetches the definition from the caller's place, and compiles it.
"""

import functools
import importlib.util
import itertools
import os
import pickle
import threading

from . import _c_body, _core
from ._calls import at, pack, pack_failure
from ._definition import Definition
from ._signature import Signature

_keys = itertools.count(int.from_bytes(os.urandom(7)) << 8, 2)
_lock = threading.RLock()
_variants: dict[int, tuple[Definition, Signature]] = {}  # by even key
_packed: dict[int, bytes] = {}
_entries: dict[int, int] = {}  # An odd key is the variant for strided pieces.

# Compiling fixes the values of a kernel's globals. In a job they are packed at that moment, so that
# a rank which joins later gets the same.
is_in_job = False


@functools.cache
def has_numba() -> bool:
    is_disabled = os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")
    return not is_disabled and importlib.util.find_spec("numba") is not None


def add(definition: Definition, signature: Signature) -> int:
    key = next(_keys)
    _variants[key] = definition, signature
    _compile(key)
    if is_in_job:
        _packed[key] = pack(_variants[key])
    return key


def _compile(key: int) -> int:
    definition, signature = _variants[key & ~1]
    with _lock:
        if key not in _entries and definition.c is not None:
            _entries[key & ~1] = _entries[key | 1] = _c_body.load(definition, signature)
        elif key not in _entries:
            from . import _jit

            _entries[key] = _jit.load(definition, signature, is_strided=bool(key & 1))
    return _entries[key]


def _fetch(key: int) -> bytes:
    return _packed.get(key) or pack(_variants[key])


def find_entry(key: int, origin: int) -> int | bytes:
    """For a piece: the address of its code, or a failure."""
    try:
        # Not under the lock: the answer needs a core, and pieces that wait for a lock keep theirs.
        if key & ~1 not in _variants:
            packed = at(_core.here()[0], origin, _fetch, key & ~1)
            _variants.setdefault(key & ~1, pickle.loads(packed))
        return _compile(key)
    except BaseException as error:
        return pack_failure(error)


def pack_raised(address: int) -> bytes:
    """For a piece whose code has failed. A body in C leaves a text, and Numba a pickle."""
    if (text := _c_body.read_failure(address)) is not None:
        return pack_failure(ValueError(text), "in a kernel's body in C")
    from . import _jit

    return pack_failure(*_jit.read_exception(address))


def _forget_parent() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_forget_parent)
