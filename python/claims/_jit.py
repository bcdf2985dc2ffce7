"""Compiles kernels with Numba. Only this module and _standalone know Numba's internals."""

import ctypes
import pickle
import sys
import sysconfig
import types as python_types
from collections.abc import Callable, Iterator
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import errors, serialize
from numba.extending import intrinsic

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


def names_in(code: python_types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, python_types.CodeType):
            yield from names_in(constant)


def is_helper(value: object, user: Any) -> bool:
    """Whether it is a plain function of the user's, which Numba would refuse as it is."""
    if not isinstance(value, python_types.FunctionType):
        return False
    package = sys.modules.get(value.__module__.partition(".")[0])
    path = getattr(package, "__file__", None) or ""
    is_installed = path.startswith(_LIBRARIES) or "-packages/" in path
    return value.__module__ == user.__module__ or not is_installed


def jit(function: Any, done: dict[Any, Any] | None = None, **options: Any) -> Any:
    """numba.njit, for the plain functions that it calls too."""
    done = {} if done is None else done
    if function not in done:
        scope = dict(function.__globals__)
        cells = tuple(python_types.CellType(c.cell_contents) for c in function.__closure__ or ())
        copy = python_types.FunctionType(
            function.__code__, scope, function.__name__, function.__defaults__, cells
        )
        done[function] = numba.njit(copy, **NATIVE_ONLY, **options)
        options.pop("forceinline", None)
        for name in names_in(function.__code__):
            if is_helper(scope.get(name), function):
                scope[name] = jit(scope[name], done, **options)
        for cell in cells:
            if is_helper(cell.cell_contents, function):
                cell.cell_contents = jit(cell.cell_contents, done, **options)
    return done[function]


def numba_type(parameter: Parameter, is_strided: bool = False) -> Any:
    element = numba.from_dtype(parameter.dtype)
    if parameter.is_array:
        layout = "A" if is_strided else "C"  # Only C vectorises.
        return types.Array(element, parameter.ndim, layout, readonly=parameter.is_read_only)
    if parameter.role == FIRST and parameter.ndim > 1:
        return types.UniTuple(element, parameter.ndim)
    return element


def _read_operand(context: Any, builder: Any, words: Any, kind: Any) -> Any:
    def word(index: int) -> Any:
        return builder.gep(words, [WORD(index)])

    if not isinstance(kind, types.Array):
        pointer = builder.bitcast(word(SHAPE), context.get_data_type(kind).as_pointer())
        return context.unpack_value(builder, kind, pointer)
    array = context.make_array(kind)(context, builder)
    context.populate_array(
        array,
        data=builder.load(builder.bitcast(word(DATA), array.data.type.as_pointer())),
        shape=[builder.load(word(SHAPE + dim)) for dim in range(kind.ndim)],
        strides=[builder.load(word(STRIDES + dim)) for dim in range(kind.ndim)],
        itemsize=WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype))),
        meminfo=None,
    )
    return array._getvalue()


def operand_reader(given: list[Any], wanted: list[Any]) -> Any:
    """A compiled function from the address of operands to a tuple of the wanted types."""
    result = types.Tuple(wanted)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = builder.bitcast(arguments[0], WORD.as_pointer())
        values = []
        for index, (kind, target) in enumerate(zip(given, wanted, strict=True)):
            operand = builder.gep(words, [WORD(index * OPERAND_WORDS)])
            value = _read_operand(context, builder, operand, kind)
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
        raise CompileError(f"{what} cannot be compiled: {e}") from None
    return dispatcher.overloads[tuple(argument_types)]


def compile_entry(
    definition: Definition,
    signature: Signature,
    is_strided: bool,
    prepare: Callable[..., Any] = jit,
) -> Any:
    """A kernel_entry, into which the kernel is inlined."""
    given = [numba_type(parameter, is_strided) for parameter in signature]
    wanted = [
        numba_type(definition.stated[name]) if name in definition.stated and not p.is_array else kind
        for name, p, kind in zip(definition.names, signature, given, strict=True)
    ]
    body = prepare(definition.function, **{"forceinline": True, **definition.options})
    what = f"{definition.where}: the kernel {definition.name}"
    if compile_or_explain(body, wanted, what).signature.return_type != types.none:
        raise CompileError(f"{what} returns a value, which would be lost; write it to an array")
    read = operand_reader(given, wanted)

    def entry(operands: Any) -> None:
        body(*read(operands))

    return compile_or_explain(numba.njit(entry, **NATIVE_ONLY), [types.voidptr], what)


def load(definition: Definition, signature: Signature, is_strided: bool) -> int:
    """The address of the kernel's entry."""
    compiled = compile_entry(definition, signature, is_strided)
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
