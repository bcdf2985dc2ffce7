"""Compiles kernels with Numba. Only this module and _standalone know Numba's internals."""

import contextlib
import ctypes
import pickle
import re
import sys
import sysconfig
import types as python_types
from collections.abc import Container, Iterator
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils, errors, serialize
from numba.core.compiler import Compiler as Pipeline
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic
from numba.np.ufunc import parallel

from ._c_body import Raised
from ._definition import Definition
from ._errors import CompileError
from ._signature import FIRST, Parameter, Signature

WORD = ir.IntType(64)
# Where the fields of struct kernel_operand start, in words, and its size.
DATA, SHAPE, STRIDES, OPERAND_WORDS = 0, 1, 5, 9

# Compiled code is called from C alone.
NATIVE_ONLY = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}

_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_kept: list[Any] = []
_finish_starting_pool = parallel._load_threading_functions


def limit_pool_at_its_start(threads: int) -> bool:
    """False if Numba's pool has started already.

    numba.set_num_threads would start it. On OpenMP, a forked child could then run no `prange`. On
    TBB, a pool that another thread has started can hang the interpreter's exit.
    """

    def finish_and_limit(library: Any) -> None:
        _finish_starting_pool(library)
        parallel._set_num_threads(threads)

    parallel._load_threading_functions = finish_and_limit
    return not parallel._is_initialized


def names_in(code: python_types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, python_types.CodeType):
            yield from names_in(constant)


def is_helper(value: object, user: Any) -> bool:
    """Whether it is a plain function of the user's, which Numba would refuse as it is."""
    if not isinstance(value, python_types.FunctionType):
        return False
    name = (value.__module__ or "").partition(".")[0]
    package = sys.modules.get(name)
    path = getattr(package, "__file__", None) or ""
    is_installed = name == __package__ or path.startswith(_LIBRARIES) or "-packages/" in path
    return value.__module__ == user.__module__ or not is_installed


def _copy_of(cell: python_types.CellType, function: Any) -> python_types.CellType:
    try:
        return python_types.CellType(cell.cell_contents)
    except ValueError:
        where = f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"
        raise CompileError(f"{where}: it uses an outer variable that has no value yet") from None


class Compiler:
    """numba.njit, for the plain functions that a function calls too."""

    def __init__(self) -> None:
        self._done: dict[Any, Any] = {}

    def code_of(self, function: Any, scope: dict[str, Any]) -> python_types.CodeType:
        code: python_types.CodeType = function.__code__
        return code

    def stand_in(self, value: Any, user: Any, options: dict[str, Any]) -> Any:
        """What compiled code sees in place of a global or a variable of an outer function."""
        return self.jit(value, **options) if is_helper(value, user) else value

    def jit(self, function: Any, **options: Any) -> Any:
        key = function, repr(options)
        if key not in self._done:
            scope = dict(function.__globals__)
            cells = [_copy_of(cell, function) for cell in function.__closure__ or ()]
            code = self.code_of(function, scope)
            copy = python_types.FunctionType(code, scope, None, function.__defaults__, tuple(cells))
            self._done[key] = numba.njit(copy, **NATIVE_ONLY, **options)
            options.pop("forceinline", None)
            for name in set(names_in(code)) & set(scope):
                scope[name] = self.stand_in(scope[name], function, options)
            for cell in cells:
                cell.cell_contents = self.stand_in(cell.cell_contents, function, options)
        return self._done[key]


def numba_type(parameter: Parameter, is_strided: bool = False) -> Any:
    element = numba.from_dtype(parameter.dtype)
    if parameter.is_array:
        layout = "A" if is_strided else "C"
        return types.Array(element, parameter.ndim, layout, readonly=parameter.is_read_only)
    if parameter.role == FIRST and parameter.ndim > 1:
        return types.UniTuple(element, parameter.ndim)
    return element


def _read_operand(context: Any, builder: Any, words: Any, kind: Any, is_part: bool) -> Any:
    def word(index: int) -> Any:
        return builder.gep(words, [WORD(index)])

    if not isinstance(kind, types.Array):
        pointer = builder.bitcast(word(SHAPE), context.get_data_type(kind).as_pointer())
        return context.unpack_value(builder, kind, pointer)
    itemsize = WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [builder.load(word(STRIDES + dim)) for dim in range(kind.ndim)]
    if kind.layout == "C" or is_part:
        strides[-1] = itemsize  # Loops vectorise only if they know that rows are contiguous.
    array = context.make_array(kind)(context, builder)
    context.populate_array(
        array,
        data=builder.load(builder.bitcast(word(DATA), array.data.type.as_pointer())),
        shape=[builder.load(word(SHAPE + dim)) for dim in range(kind.ndim)],
        strides=strides,
        itemsize=itemsize,
        meminfo=None,
    )
    return array._getvalue()


def operand_reader(given: list[Any], wanted: list[Any], parts: Container[int] = ()) -> Any:
    """A compiled function from the address of operands to a tuple of the wanted types.

    `parts` has the indices of distributed arrays, whose rows are always contiguous.
    """
    result = types.Tuple(wanted)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = builder.bitcast(arguments[0], WORD.as_pointer())
        values = []
        for index, (kind, target) in enumerate(zip(given, wanted, strict=True)):
            operand = builder.gep(words, [WORD(index * OPERAND_WORDS)])
            value = _read_operand(context, builder, operand, kind, index in parts)
            values.append(context.cast(builder, value, kind, target))
        return context.make_tuple(builder, result, values)

    def read(typing_context: Any, address: Any) -> Any:
        return result(address), generate

    return intrinsic(read)


def compile_or_explain(dispatcher: Any, argument_types: list[Any], what: str) -> Any:
    """Numba's messages end with the file and the line."""
    try:
        dispatcher.compile(tuple(argument_types))
    except (errors.NumbaError, getattr(errors, "UnsupportedBytecodeError", errors.NumbaError)) as e:
        text = re.sub(r"\x1b\[[\d;]*m", "", str(e)).rstrip()
        raise CompileError(f"{what} cannot be compiled: {text}") from None
    return dispatcher.overloads[tuple(argument_types)]


def _written_read_only(body: Any, kinds: dict[str, Any]) -> str | None:
    """The read-only array that keeps it from compiling. For `a += 1`, Numba itself crashes."""

    def compiles(read_only: str | None) -> bool:
        trial = (
            kind.copy(readonly=False) if name in suspects and name != read_only else kind
            for name, kind in kinds.items()
        )
        with contextlib.suppress(Exception):
            body.compile(tuple(trial))
            return True
        return False

    suspects = [name for name, k in kinds.items() if isinstance(k, types.Array) and not k.mutable]
    if not suspects or not compiles(None):
        return None
    return next((name for name in suspects if not compiles(name)), None)


class _OptimisedInEntry(Pipeline):
    """Only the entry knows the strides, and a loop that is unrolled before never vectorises."""

    def compile_extra(self, function: Any) -> Any:
        library = self.state.targetctx.codegen().create_library(function.__qualname__)
        library._optimize_final_module = lambda: None
        self.state.library = library
        return super().compile_extra(function)


@contextlib.contextmanager
def _addresses_as_pointers() -> Iterator[None]:
    """Numba finds a strided array's elements by way of integers, which LLVM cannot vectorise."""

    def add(builder: Any, pointer: Any, offset: Any, return_type: Any = None) -> Any:
        start = builder.bitcast(pointer, cgutils.voidptr_t)
        moved = builder.gep(start, [WORD(offset) if isinstance(offset, int) else offset])
        return builder.bitcast(moved, return_type or pointer.type)

    with global_compiler_lock:
        usual, cgutils.pointer_add = cgutils.pointer_add, add
        try:
            yield
        finally:
            cgutils.pointer_add = usual


@_addresses_as_pointers()
def compile_entry(
    definition: Definition, signature: Signature, is_strided: bool, compiler: Compiler
) -> Any:
    """A kernel_entry, into which the kernel is inlined."""
    given = [numba_type(parameter, is_strided) for parameter in signature]
    wanted = [
        numba_type(definition.stated[name])
        if name in definition.stated and not p.is_array
        else kind
        for name, p, kind in zip(definition.names, signature, given, strict=True)
    ]
    parts = [index for index, parameter in enumerate(signature) if parameter.is_distributed]
    options: dict[str, Any] = {"forceinline": True, **definition.options}
    if is_strided and parts:
        options["pipeline_class"] = _OptimisedInEntry
    body = compiler.jit(definition.function, **options)
    what = f"{definition.where}: the kernel {definition.name}"
    try:
        returned = compile_or_explain(body, wanted, what).signature.return_type
    except Exception:
        if written := _written_read_only(body, dict(zip(definition.names, wanted, strict=True))):
            raise CompileError(
                f"{what} writes to {written}, which is read-only, as is all in halo= and whole="
            ) from None
        raise
    if returned != types.none:
        raise CompileError(f"{what} returns a value, which would be lost; write it to an array")
    read = operand_reader(given, wanted, parts)

    def entry(operands: Any) -> None:
        body(*read(operands))

    return compile_or_explain(numba.njit(entry, **NATIVE_ONLY), [types.voidptr], what)


def load(definition: Definition, signature: Signature, is_strided: bool) -> int:
    """The address of the kernel's entry."""
    compiled = compile_entry(definition, signature, is_strided, Compiler())
    _kept.append(compiled)
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


class _RaisedWithValues(ctypes.Structure):
    """Since Numba 0.57, an exception's arguments can be computed at run time."""

    _fields_ = [
        ("raised", Raised),
        ("values", ctypes.c_void_p),
        ("unwrap", ctypes.c_void_p),
        ("value_count", ctypes.c_int),
    ]


def read_exception(address: int) -> tuple[BaseException, str]:
    """What compiled code has raised, and where."""
    record = _RaisedWithValues.from_address(address)
    packed = ctypes.string_at(record.raised.bytes, record.raised.size)
    if hasattr(serialize, "runtime_build_excinfo_struct") and record.value_count > 0:
        values = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p)(record.unwrap)(record.values)
        kind, args, location = serialize.runtime_build_excinfo_struct(packed, values)
    else:
        kind, args, location = pickle.loads(packed)
    where = 'File "{1}", line {2}, in {0}'.format(*location) if location else "in a kernel"
    return kind(*args), where
