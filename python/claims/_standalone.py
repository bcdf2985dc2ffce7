"""Claims, arrays, kernels and printing for code that Numba compiles into an executable.

Each operation is a call of native/program.c. Importing this changes Numba, so only a build does.
"""

import re
import time
import types as python_types
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, errors, lowering, pythonapi, serialize
from numba.extending import (
    intrinsic,
    models,
    overload,
    overload_attribute,
    overload_method,
    register_model,
)
from numba.np.numpy_support import as_dtype

from . import _jit
from ._array import DTYPES
from ._claim import invade
from ._definition import Definition
from ._jit import DATA, OPERAND_WORDS, SHAPE, STRIDES, WORD
from ._signature import DISTRIBUTED, FIRST, HALO, SCALAR, WHOLE, Parameter, Signature, complete

ARGUMENT_HEAD = 3  # words of struct argument before its operand


class ClaimType(types.Type):
    def __init__(self) -> None:
        super().__init__("claims.Claim")


class ArrayType(types.Type):
    def __init__(self, dtype: Any, ndim: int) -> None:
        self.dtype, self.ndim = dtype, ndim
        super().__init__(f"claims.Array({dtype}, {ndim}d)")


register_model(ClaimType)(models.OpaqueModel)


class _CountedModel(models.OpaqueModel):
    """A pointer to a struct memory_info, whose references Numba counts."""

    def has_nrt_meminfo(self) -> bool:
        return True

    def get_nrt_meminfo(self, builder: Any, value: Any) -> Any:
        return value


register_model(ArrayType)(_CountedModel)


def _call_c(builder: Any, name: str, result: Any, values: list[Any]) -> Any:
    llvm.add_symbol(name, 1)  # Numba wants an address, though this process runs none of the code.
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _as_c(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """Integers become int64_t, and arrays a pointer to their elements."""
    if isinstance(kind, ArrayType):
        return context.nrt.meminfo_data(builder, value)
    if isinstance(kind, types.Array):
        data = context.make_array(kind)(context, builder, value).data
        return builder.bitcast(data, cgutils.voidptr_t)
    if isinstance(kind, types.Integer | types.Boolean | types.Float):
        wide = types.float64 if isinstance(kind, types.Float) else types.int64
        return context.cast(builder, value, kind, wide)
    return value


def _external(name: str, result: Any = types.none) -> Any:
    """A function of program.c, which takes its arguments as one tuple."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(cgutils.unpack_tuple(builder, arguments[0]), signature.args[0], strict=True)
        values = [_as_c(context, builder, value, kind) for value, kind in pairs]
        if result is not types.none:
            return _call_c(builder, f"program_{name}", context.get_value_type(result), values)
        _call_c(builder, f"program_{name}", ir.VoidType(), values)
        return context.get_dummy_value()

    return intrinsic(lambda typing_context, values: (result(values), generate))


def _constant(kind: Any, what: str) -> Any:
    """A function that gives the text of a literal, or of a default, as a C string."""
    text = getattr(kind, "literal_value", getattr(kind, "value", kind))
    if not isinstance(text, str):
        raise errors.TypingError(f"in an executable, {what} must be constant text")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        constant = context.insert_const_bytes(builder.module, text.encode() + b"\0")
        return builder.bitcast(constant, cgutils.voidptr_t)

    return intrinsic(lambda typing_context: (types.voidptr(), generate))


@overload(invade, prefer_literal=True, strict=False)
def _invade(want: Any = "cores(1,all)") -> Any:
    text, call = _constant(want, "a constraint"), _external("invade", ClaimType())
    return lambda want="": call((text(),))


@overload_method(ClaimType, "reinvade", prefer_literal=True, strict=False)
def _reinvade(claim: Any, want: Any = "") -> Any:
    text, call = _constant(want, "a constraint"), _external("reinvade")
    return lambda claim, want="": call((claim, text()))


def _plain(name: str, result: Any = types.none) -> Callable[..., Any]:
    call = _external(name, result)
    return lambda handle: lambda handle: call((handle,))


overload_method(ClaimType, "retreat")(_plain("retreat"))
overload_attribute(ClaimType, "cores")(_plain("cores", types.int64))
overload_attribute(ClaimType, "places")(_plain("places", types.int64))
overload_method(ArrayType, "exchange")(_plain("exchange"))


def end_with(claim: object) -> None:
    """At the end of a `with`."""


@overload(end_with, strict=False)
def _end_with(claim: Any) -> Any:
    return (lambda claim: claim.retreat()) if isinstance(claim, ClaimType) else None


@overload_method(ClaimType, "echo", strict=False)
def _echo(claim: Any, place: Any, buffer: Any) -> Any:
    if not (isinstance(buffer, types.Array) and buffer.layout == "C" and buffer.mutable):
        raise errors.TypingError("echo needs a writable, contiguous NumPy array")
    call = _external("echo")
    return lambda claim, place, buffer: call(
        (claim, np.int64(place), buffer, buffer.size * buffer.itemsize)
    )


@overload_method(ClaimType, "zeros", strict=False)
def _zeros(
    claim: Any,
    shape: Any,
    dtype: Any = None,
    halo: Any = 0,
    periodic: Any = False,
    follow: Any = False,
) -> Any:
    is_given = dtype is not None and not isinstance(dtype, types.Omitted)
    element = dtype.dtype if is_given else types.float64
    ndim = len(shape) if isinstance(shape, types.BaseTuple) else 1
    if as_dtype(element) not in DTYPES or not 1 <= ndim <= 4:
        raise errors.TypingError(f"a distributed array cannot hold {element} in {ndim} dimensions")
    number = DTYPES.index(as_dtype(element)) + 1
    call = _external("zeros", ArrayType(element, ndim))
    if isinstance(shape, types.BaseTuple):
        extents = numba.njit(lambda shape: np.array(shape, np.int64))
    else:
        extents = numba.njit(lambda shape: np.full(1, shape, np.int64))
    return lambda claim, shape, dtype=None, halo=0, periodic=False, follow=False: call(
        (claim, number, ndim, extents(shape), np.int64(halo), np.int64(periodic), np.int64(follow))
    )


@overload_attribute(ArrayType, "shape", strict=False)
def _shape(array: Any) -> Any:
    at, ndim = _external("extent", types.int64), array.ndim
    return lambda array: (at((array, 0)), at((array, 1)), at((array, 2)), at((array, 3)))[:ndim]


@overload(len, strict=False)
def _len(array: Any) -> Any:
    return (lambda array: array.shape[0]) if isinstance(array, ArrayType) else None


@overload(np.asarray, strict=False)
def _gather(array: Any) -> Any:
    if not isinstance(array, ArrayType):
        return None
    call, element = _external("gather"), array.dtype

    def gather(array: Any) -> Any:
        values = np.empty(array.shape, element)
        call((array, values))
        return values

    return gather


@overload_method(ArrayType, "fill", strict=False)
def _fill(array: Any, value: Any) -> Any:
    call, element = _external("fill"), array.dtype
    return lambda array, value: call((array, np.full(1, value, element)))


def _reduction(op: int, name: str) -> Callable[..., Any]:
    def choose(array: Any) -> Any:
        call, element = _external("reduce"), array.dtype
        if name == "sum" and isinstance(element, types.Integer) and element.bitwidth < 64:
            raise errors.TypingError(f"in an executable, a sum of {element} overflows; use int64")

        def reduce(array: Any) -> Any:
            result = np.empty(1, element)
            call((array, op, result))
            return result[0]

        return reduce

    return choose


for _op, _name in enumerate(("sum", "min", "max"), 1):  # as in claim_op
    overload_method(ArrayType, _name)(_reduction(_op, _name))


@overload_method(ArrayType, "dot", strict=False)
def _dot(array: Any, other: Any) -> Any:
    call = _external("dot", types.float64)
    return (lambda array, other: call((array, other))) if isinstance(other, ArrayType) else None


@overload_method(ArrayType, "save", prefer_literal=True, strict=False)
def _save(array: Any, path: Any) -> Any:
    text, call = _constant(path, "a path"), _external("save")
    return lambda array, path: call((array, text()))


def _now() -> Any:
    call = _external("now", types.float64)
    return lambda: call(())


overload(time.perf_counter)(_now)
overload(time.monotonic)(_now)


def put_bytes(text: str) -> None:
    """Print constant text."""


def put(value: object) -> None:
    """Print as str() would."""


def put_integer(c_format: str, value: int) -> None:
    """Print as printf() would."""


def put_real(c_format: str, value: float) -> None:
    """Print as printf() would."""


@overload(put_bytes, prefer_literal=True, strict=False)
def _put_bytes(text: Any) -> Any:
    constant, call = _constant(text, "this"), _external("put_text")
    size = len(text.literal_value.encode())
    return lambda text: call((constant(), size))


@overload(put_integer, prefer_literal=True, strict=False)
def _put_integer(c_format: Any, value: Any) -> Any:
    if not isinstance(value, types.Integer | types.Boolean):
        raise errors.TypingError("this format is for integers; end it with f, e or g")
    spec = getattr(c_format, "literal_value", None)
    is_unsigned = isinstance(value, types.Integer) and not value.signed
    text = _constant(spec[:-1] + "u" if spec and is_unsigned else spec, "a format")
    call = _external("put_integer")
    return lambda c_format, value: call((text(), value))


@overload(put_real, prefer_literal=True, strict=False)
def _put_real(c_format: Any, value: Any) -> Any:
    text, call = _constant(c_format, "a format"), _external("put_real")
    return lambda c_format, value: call((text(), float(value)))


def _put_text(value: str) -> None:
    for index in range(len(value)):
        _put_character((ord(value[index]),))


_put_character = _external("put_character")


@overload(put, strict=False)
def _put(value: Any) -> Any:
    if isinstance(value, types.Boolean):
        return lambda value: put_bytes("True") if value else put_bytes("False")
    if isinstance(value, types.Integer):
        return lambda value: put_integer("%ld", value)
    if isinstance(value, types.Float):
        call, is_single = _external("put_shortest"), value == types.float32
        return lambda value: call((value, is_single))
    if isinstance(value, types.UnicodeType):
        return _put_text
    raise errors.TypingError(f"an executable prints numbers and text, and not {value}")


def _parameter(role: str, kind: Any) -> Parameter:
    kind = types.unliteral(kind)
    if role == HALO:
        if not isinstance(kind, ArrayType):
            raise errors.TypingError(f"what halo= names must be a distributed array, not {kind}")
        return Parameter(HALO, as_dtype(kind.dtype), kind.ndim, is_read_only=True)
    if isinstance(kind, types.Number | types.Boolean):
        return Parameter(SCALAR, as_dtype(kind))
    if isinstance(kind, ArrayType) and role != WHOLE:
        return Parameter(DISTRIBUTED, as_dtype(kind.dtype), kind.ndim)
    if isinstance(kind, types.Array) and 1 <= kind.ndim <= 4:
        return Parameter(role, as_dtype(kind.dtype), kind.ndim, role == WHOLE or not kind.mutable)
    raise errors.TypingError(f"a kernel cannot take {kind} here")


def _write_argument(
    context: Any, builder: Any, words: Any, parameter: Parameter, kind: Any, value: Any
) -> None:
    def slot(index: int, content: Any) -> Any:
        return builder.bitcast(builder.gep(words, [WORD(index)]), content.as_pointer())

    def store(index: int, content: Any) -> None:
        builder.store(content, slot(index, content.type))

    for index, number in enumerate((ord(parameter.role), parameter.ndim, parameter.dtype.itemsize)):
        store(index, WORD(number))
    if parameter.role == SCALAR:
        store(ARGUMENT_HEAD + SHAPE, context.get_value_as_data(builder, kind, value))
    elif parameter.is_distributed:
        store(ARGUMENT_HEAD + DATA, _as_c(context, builder, value, kind))
    elif parameter.role != FIRST:
        array = context.make_array(kind)(context, builder, value)
        store(ARGUMENT_HEAD + DATA, array.data)
        store(ARGUMENT_HEAD + SHAPE, array.shape)
        store(ARGUMENT_HEAD + STRIDES, array.strides)


def launcher(definition: Definition, key_of: Callable[[Definition, Signature], int]) -> Any:
    """A compiled function that takes the kernel's arguments, and launches it."""

    def launch(typing_context: Any, arguments: Any) -> Any:
        def with_first(passed: Any) -> list[Any]:
            rest = iter(passed)
            return [None if role == FIRST else next(rest) for role in definition.roles]

        kinds, first = with_first(arguments), Parameter(FIRST, np.dtype(np.int64))
        pairs = zip(definition.roles, kinds, strict=True)
        signature = complete([first if r == FIRST else _parameter(r, kind) for r, kind in pairs])
        try:
            definition.check(signature)
        except TypeError as error:
            raise errors.TypingError(str(error)) from None
        key = key_of(definition, signature)

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            size = ARGUMENT_HEAD + OPERAND_WORDS
            words = cgutils.alloca_once(builder, WORD, size * len(signature))
            each = with_first(cgutils.unpack_tuple(builder, values[0]))
            for index, argument in enumerate(zip(signature, kinds, each, strict=True)):
                _write_argument(
                    context, builder, builder.gep(words, [WORD(index * size)]), *argument
                )
            _call_c(builder, "program_launch", ir.VoidType(), [WORD(key), WORD(len(kinds)), words])
            return context.get_dummy_value()

        return types.none(arguments), generate

    # Made from text, so that keywords and defaults work as they do for the kernel.
    passed = definition.passed.parameters
    names = ", ".join(passed)
    scope = {"_claims_launch": intrinsic(launch)}
    exec(f"def {definition.name}({names}): _claims_launch(({names},))", scope)
    function = scope[definition.name]
    function.__defaults__ = tuple(p.default for p in passed.values() if p.default is not p.empty)
    return numba.njit(function, **_jit.NATIVE_ONLY)


def compile_main(main: Any, kinds: str, what: str) -> Any:
    """A kernel_entry that calls it with "i" and "f" operands, and returns its exit status."""
    given = [types.int64 if kind == "i" else types.float64 for kind in kinds]
    returned = _jit.compile_or_explain(main, given, what).signature.return_type
    read = _jit.operand_reader(given, given)

    def without_status(operands: Any) -> int:
        main(*read(operands))
        return 0

    def with_status(operands: Any) -> Any:
        return np.int64(main(*read(operands)))

    entry = with_status if isinstance(returned, types.Integer) else without_status
    return _jit.compile_or_explain(numba.njit(entry, **_jit.NATIVE_ONLY), [types.voidptr], what)


def emit(compiled: Any, symbol: str) -> bytes:
    """An object file with this function as its only global symbol."""
    # These turn an exception's values into Python's objects.
    text = re.sub(
        r'(?ms)^define [^\n]*?((?:ptr|i8\*) @"?__excinfo_unwrap_args[^\n]*?\))[^\n]*\n.*?^}\n',
        r"define internal \1 {\n  unreachable\n}\n",
        compiled.library.get_llvm_str(),
    )
    module = llvm.parse_assembly(text)
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and not value.name.startswith("llvm."):
            value.linkage = "internal"
    entry = module.get_function(compiled.fndesc.llvm_func_name)
    entry.name, entry.linkage = symbol, "external"
    codegen = compiled.library.codegen
    machine = llvm.Target.from_default_triple().create_target_machine(
        cpu=codegen._get_host_cpu_name(),
        features=codegen._get_host_cpu_features(),
        opt=3,
        reloc="pic",
        codemodel="default",
    )
    _drop_unused(module, machine)
    return bytes(machine.emit_object(module))


def _drop_unused(module: Any, machine: Any) -> None:
    if hasattr(llvm, "create_new_module_pass_manager"):
        passes = llvm.create_new_module_pass_manager()
        passes.add_global_dead_code_eliminate_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    else:
        passes = llvm.create_module_pass_manager()
        passes.add_global_dce_pass()
        passes.run(module)


def _dumps(value: Any) -> bytes:
    """An executable cannot read the pickle of an exception, so it gets a sentence."""
    kind, args, location = value if type(value) is tuple and len(value) == 3 else (None,) * 3
    if not (isinstance(kind, type) and issubclass(kind, BaseException)):
        return bytes(serialize.dumps(value))
    words = " ".join("..." if isinstance(arg, ir.Value) else str(arg) for arg in args or ())
    where = f" ({location[1]}:{location[2]})" if location else ""
    return f"{kind.__name__}{': ' * bool(words)}{words}{where}\0".encode()


pythonapi.serialize = python_types.SimpleNamespace(**{**vars(serialize), "dumps": _dumps})

# For each line in the order of lowering: its file, its number, and the code that it brought in.
_needs: list[tuple[str, int, list[str], list[Any]]] = []
_lower_instruction = lowering.Lower.lower_inst


def _lower_and_note(self: Any, instruction: Any) -> None:
    names, libraries = len(self.module.globals), len(self.library._linking_libraries)
    _lower_instruction(self, instruction)
    brought = list(self.module.globals)[names:], self.library._linking_libraries[libraries:]
    _needs.append((instruction.loc.filename, instruction.loc.line, *brought))


lowering.Lower.lower_inst = _lower_and_note


def line_that_needs(symbol: str, files: set[str]) -> str | None:
    used = re.compile(rf'(?m)^\s.*@"?{re.escape(symbol)}\b')
    for file, line, names, libraries in _needs:
        if file in files:
            if symbol in names or any(used.search(lib.get_llvm_str()) for lib in libraries):
                return f"{file}:{line}"
    return None
