"""Kernels whose body is given in C."""

import ctypes
import linecache
import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from ._definition import Definition
from ._errors import CompileError
from ._signature import FIRST, Parameter, Signature

# No contraction, so that C, Numba and NumPy round alike.
FLAGS = ["-O3", "-march=native", "-ffp-contract=off", "-Werror=implicit-function-declaration"]

# As in native/launch.h.
PRELUDE = """\
#include <complex.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#undef I
struct kernel_operand { void *data; int64_t shape[4], strides[4]; };
struct raised { const char *bytes; int size; };
"""


def c_string(text: str) -> str:
    plain = (
        chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}"
        for b in os.fsencode(text)
    )
    return f'"{"".join(plain)}"'


def _c_type(dtype: np.dtype[Any]) -> str:
    names = {"f4": "float", "f8": "double", "c8": "float complex", "c16": "double complex"}
    return "bool" if dtype.kind == "b" else names.get(dtype.str[1:], f"{dtype.name}_t")


def _declare(index: int, name: str, given: Parameter, stated: Parameter) -> str:
    operand, kind = f"operands_[{index}]", _c_type(given.dtype)
    if given.role == FIRST and given.ndim > 1:
        return f"const int64_t *const first = {operand}.shape;"
    if not given.is_array:
        return (
            f"{kind} {name}_given; memcpy(&{name}_given, {operand}.shape, sizeof {name}_given);\n"
            f"{_c_type(stated.dtype)} {name} = {name}_given;"
        )
    last = given.ndim - 1
    refusal = f"{name} must be contiguous along its last axis for a body in C"
    strides = (f"{operand}.strides[{d}] / (int64_t)sizeof({kind})" for d in range(given.ndim))
    return (
        f"{'const ' * given.is_read_only}{kind} *const {name} = {operand}.data;\n"
        f"const int64_t {name}_shape[] = "
        f"{{{', '.join(f'{operand}.shape[{d}]' for d in range(given.ndim))}}};\n"
        f"const int64_t {name}_stride[] = {{{', '.join(strides)}}};\n"
        f"if ({name}_shape[{last}] > 1 && {operand}.strides[{last}] != sizeof({kind})) {{\n"
        f"static const struct raised why_ = {{{c_string(refusal)}, {len(refusal.encode())}}};\n"
        "*raised_ = &why_; return; }"
    )


def _position(definition: Definition, body: str) -> str:
    """A #line for the body, which is in the decorator or else somewhere in the function's file."""
    code = definition.function.__code__
    text = "".join(linecache.getlines(code.co_filename))
    start = text.find(body)
    line = text.count("\n", 0, start) + 1 if start >= 0 else code.co_firstlineno
    return f"#line {line} {c_string(code.co_filename)}"


def source(definition: Definition, signature: Signature, symbol: str) -> str:
    """A kernel_entry, to follow PRELUDE."""
    declarations = (
        _declare(index, name, given, definition.stated.get(name, given))
        for index, (name, given) in enumerate(zip(definition.names, signature, strict=True))
    )
    return "\n".join(
        [
            f"static void {symbol}_body(const struct raised **raised_,",
            "                           const struct kernel_operand *operands_) {",
            *declarations,
            "{",
            _position(definition, definition.c or ""),
            definition.c or "",
            "}}",
            f"int {symbol}(void **result, const struct raised **raised,",
            "             const struct kernel_operand *operands) {",
            f"*raised = NULL; {symbol}_body(raised, operands); return *raised != NULL; }}\n",
        ]
    )


def run_compiler(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    try:
        return subprocess.run(
            [*compiler, *FLAGS, *arguments],
            capture_output=True,
            text=True,
            errors="replace",
            env={**os.environ, "LC_ALL": "C"},
        )
    except OSError as error:
        raise CompileError(f"the C compiler {compiler[0]} cannot be run: {error}") from None


def load(definition: Definition, signature: Signature) -> int:
    """The address of the kernel's entry."""
    # The loader knows a library by its path, and a folder's name could come again.
    with tempfile.TemporaryDirectory(prefix=f"claims-{os.urandom(8).hex()}-") as folder:
        text, library = Path(folder, "kernel.c"), Path(folder, "kernel.so")
        text.write_text(PRELUDE + source(definition, signature, "entry"), "utf-8")
        done = run_compiler("-shared", "-fPIC", "-Wl,-z,defs", text, "-o", library, "-lm")
        if done.returncode != 0:
            raise CompileError(f"the body of {definition.name} does not compile:\n{done.stderr}")
        return ctypes.cast(ctypes.CDLL(str(library)).entry, ctypes.c_void_p).value or 0


class Raised(ctypes.Structure):
    """struct raised."""

    _fields_ = [("bytes", ctypes.c_void_p), ("size", ctypes.c_int)]


def read_failure(address: int) -> str | None:
    """None for a pickle, which starts with a byte that no text does."""
    if address == 0:
        return "the kernel failed"
    raised = Raised.from_address(address)
    content = ctypes.string_at(raised.bytes, raised.size)
    return None if content.startswith(b"\x80") else content.decode()
