"""`python -m claims build`: from a script's main() to an executable."""

import importlib.util
import inspect
import re
import sys
import tempfile
import types
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from . import _c_body, _core, _jit, _rewrite, _standalone
from ._definition import MOST_PARAMETERS, Definition
from ._errors import CompileError
from ._kernel import Kernel
from ._signature import Signature


class _Program(_jit.Compiler):
    """The functions that main() reaches, and the kernels that they launch."""

    def __init__(self) -> None:
        super().__init__()
        self.variants: list[tuple[Definition, Signature]] = []
        self.files: set[str] = set()

    def code_of(self, function: Any, scope: dict[str, Any]) -> types.CodeType:
        scope[_rewrite.RUNTIME] = _standalone
        self.files.add(function.__code__.co_filename)
        return _rewrite.rewritten(function)

    def stand_in(self, value: Any, user: Any, options: dict[str, Any]) -> Any:
        if isinstance(value, Kernel):
            return _standalone.launcher(value.definition, self.key_of)
        return super().stand_in(value, user, options)

    def key_of(self, definition: Definition, signature: Signature) -> int:
        if (definition, signature) not in self.variants:
            self.variants.append((definition, signature))
        return 2 * self.variants.index((definition, signature))


def _load(script: Path) -> Any:
    """Run the script's top level. Its globals become constants."""
    sys.path[0] = str(script.resolve().parent)
    loader = SourceFileLoader("__claims_build__", str(script))
    spec = importlib.util.spec_from_loader(loader.name, loader)
    assert spec is not None
    module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    try:
        code = loader.source_to_code(script.read_bytes(), str(script))
    except SyntaxError as error:
        raise CompileError(f"{script}:{error.lineno}: {error.msg}") from None
    exec(code, vars(module))
    if not isinstance(getattr(module, "main", None), types.FunctionType):
        raise CompileError(f"{script} has no function main")
    return module.main


def _parameters(main: Any, where: str) -> dict[str, int | float]:
    """They come from the command line, and have the types of their defaults."""
    defaults = {name: p.default for name, p in inspect.signature(main).parameters.items()}
    if len(defaults) > MOST_PARAMETERS or any(
        type(d) not in (int, float) for d in defaults.values()
    ):
        raise CompileError(
            f"{where}: each parameter of main needs an int or a float as its default"
        )
    return defaults


def _tables(entries: list[str], defaults: dict[str, int | float], kinds: str) -> Iterator[str]:
    """What native/program.h declares."""
    yield "typedef int kernel_entry(void **, const struct raised **,"
    yield "                         const struct kernel_operand *);"
    yield from (f"kernel_entry {entry};" for entry in entries)
    yield f"kernel_entry *const program_kernels[] = {{{', '.join([*entries, '0'])}}};"
    yield "const struct { char kind; const char *otherwise; } program_parameters[] = {"
    yield from (f"{{'{k}', \"{d!r}\"}}," for k, d in zip(kinds, defaults.values(), strict=True))
    yield "{0}};"
    usage = "".join(f" [{name}={default}]" for name, default in defaults.items())
    yield f"const char program_usage[] = {_c_body.c_string(usage)};"


def _explain(output: str, program: _Program, where: str) -> CompileError:
    symbols = re.findall(r"undefined (?:reference to|symbol:) [`']?([\w.]+)", output)
    if not symbols:
        return CompileError(f"the executable cannot be made:\n{output}")
    lines = {symbol: _standalone.line_that_needs(symbol, program.files) for symbol in symbols}
    symbol = next((symbol for symbol in symbols if lines[symbol]), symbols[0])
    return CompileError(
        f"{lines[symbol] or where}: this needs {symbol}, which only the interpreter has"
    )


def build(script: Path, output: Path) -> None:
    main = _load(script)
    where = f"{script}:{main.__code__.co_firstlineno}"
    defaults = _parameters(main, where)
    kinds = "".join("i" if isinstance(default, int) else "f" for default in defaults.values())
    program = _Program()
    compiled = {
        "program_main": _standalone.compile_main(program.jit(main), kinds, f"{where}: main")
    }
    text, entries = [_c_body.PRELUDE], []
    for index, (definition, signature) in enumerate(program.variants):
        names = [f"kernel_{index}", f"kernel_{index}_strided"]
        if definition.c is not None:
            text.append(_c_body.source(definition, signature, names[0]))
            names[1] = names[0]
        else:
            for is_strided, name in enumerate(names):
                compiled[name] = _jit.compile_entry(
                    definition, signature, bool(is_strided), program
                )
        entries += names
    library = Path(_core.library()[1]).absolute()
    with tempfile.TemporaryDirectory(prefix="claims-") as folder:
        source = Path(folder, "program.c")
        source.write_text("\n".join([*text, *_tables(entries, defaults, kinds)]), "utf-8")
        objects = [Path(folder, f"{name}.o") for name in compiled]
        for path, (name, code) in zip(objects, compiled.items(), strict=True):
            path.write_bytes(_standalone.emit(code, name))
        done = _c_body.run_compiler(
            *[source, *objects, Path(__file__).with_name("libprogram.a"), library],
            "-lm",
            *("-Xlinker", f"-rpath={library.parent}", "-Wl,-z,noexecstack", "-o", str(output)),
        )
    if done.returncode != 0:
        raise _explain(done.stderr, program, where)
