"""Requests and replies between places. Both are always copies, within one process too."""

import functools
import importlib
import io
import marshal
import pickle
import sys
import threading
import traceback
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType
from typing import Any, NoReturn

import cloudpickle

from . import _core
from ._errors import Error

# marshal is quicker than pickle, but keeps the type of only a few values. Its tuples never start
# as a pickle does.
_PLAIN = frozenset({type(None), bool, int, float, complex, str})
_PICKLE_START = pickle.PROTO[0]
_LARGE_BUFFER_BYTES = 1 << 16


class RemoteTraceback(Exception):
    """The cause of an exception from another place: where it was raised there."""


class Handle:
    """Names something of this program's. In a file or another program it would name another."""

    def _travel(self) -> tuple[Any, ...]:
        """What `__reduce__` would return."""
        raise NotImplementedError

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"a claims.{type(self).__name__} can go to other places, but cannot be copied or "
            "pickled; numpy.asarray gives an array's values"
        )


class _Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> Any:
        return value._travel() if isinstance(value, Handle) else super().reducer_override(value)


def pack(value: object) -> bytes:
    """pickle is many times faster, but only names a function, and other ranks lack the script's."""
    is_whole = True

    def includes(buffer: pickle.PickleBuffer) -> bool:
        """Searching a large array for a name would take ten times as long as copying it."""
        nonlocal is_whole
        is_small = memoryview(buffer).nbytes < _LARGE_BUFFER_BYTES
        is_whole &= is_small
        return is_small

    try:
        packed = pickle.dumps(value, pickle.HIGHEST_PROTOCOL, buffer_callback=includes)
        if packed.find(b"__main__") < 0:
            return packed if is_whole else pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    except (pickle.PicklingError, AttributeError, TypeError):
        pass
    file = io.BytesIO()
    _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(value)
    return file.getvalue()


def pack_call(function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> bytes:
    """pickle would import the function's module on both sides, which takes half of a short call."""
    if type(function) is FunctionType or type(function) is BuiltinFunctionType:
        module, name = function.__module__, function.__name__
        if module != "__main__" and getattr(sys.modules.get(module), name, None) is function:
            if not keywords and _PLAIN.issuperset(map(type, args)):
                return marshal.dumps((module, name, args, keywords))
            return pack((module, name, args, keywords))
    return pack((None, function, args, keywords))


def _rebuild(
    kind: type[BaseException], args: tuple[object, ...], attributes: dict[str, object]
) -> BaseException:
    error = kind.__new__(kind)
    error.args = args
    vars(error).update(attributes)
    return error


def _travels(value: object) -> bool:
    try:
        pickle.loads(pack(value))
    except Exception:
        return False
    return True


def _pack_exception(error: BaseException) -> bytes:
    """An exception's own pickle calls its class with its `args`, which many classes do not take."""
    try:
        packed = pack((_identity, (error,)))
        if str(pickle.loads(packed)[1][0]) == str(error):
            return packed
    except Exception:
        pass
    if not _travels(type(error)):
        return pack((Error, (f"{type(error).__name__}: {error}",)))
    args = tuple(arg if _travels(arg) else repr(arg) for arg in error.args)
    attributes = {name: value for name, value in vars(error).items() if _travels(value)}
    return pack((_rebuild, (type(error), args, attributes)))


def _identity(error: BaseException) -> BaseException:
    return error


def pack_failure(error: BaseException, where: str | None = None) -> bytes:
    where = where or "".join(traceback.format_exception(error))
    return pickle.dumps((_pack_exception(error), where.rstrip()))


def raise_failure(packed: bytes, where: str) -> NoReturn:
    make, args = pickle.loads(packed)
    raise make(*args) from RemoteTraceback("\n" + where)


def serve(request: bytes) -> bytes:
    """The reply is a tuple of the result alone, or a failure."""
    try:
        loads: Any = pickle.loads if request[0] == _PICKLE_START else marshal.loads
        module, function, args, keywords = loads(request)
        if module is not None:
            found = getattr(sys.modules.get(module), function, None)
            function = found or getattr(importlib.import_module(module), function)
        result = function(*args, **keywords)
        return marshal.dumps((result,)) if type(result) in _PLAIN else pack((result,))
    except BaseException as error:
        return pack_failure(error)


_thread_class: Any = threading.Thread
_start_thread = _thread_class.start


@functools.wraps(_start_thread)
def _share_core_and_start(self: threading.Thread) -> None:
    """A called function may wait for its new thread, and that for the function's core."""
    _core.share_core()
    _start_thread(self)


_thread_class.start = _share_core_and_start


def unpack(reply: bytes) -> Any:
    outcome = pickle.loads(reply) if reply[0] == _PICKLE_START else marshal.loads(reply)
    return outcome[0] if len(outcome) == 1 else raise_failure(*outcome)


def at(claim: int, place: int, function: Callable[..., object], *args: object) -> Any:
    return unpack(_core.call(claim, place, pack_call(function, args, {})))


def everywhere(claim: int, request: bytes) -> list[Any]:
    return [unpack(reply) for reply in _core.call_all(claim, request)]
