"""Turns what Numba lacks into what it has: `with`, and printing with formats."""

import ast
import inspect
import re
import textwrap
import types
from collections.abc import Iterator
from typing import Any, NoReturn

from ._errors import CompileError

# The name by which rewritten code reaches _standalone.
RUNTIME = "_claims_runtime"

# Python pads with zeros on the side that the alignment leaves, which printf() cannot.
_FORMAT = re.compile(
    r"(?P<align>[<>](?![-+ ]?0))?(?P<rest>[-+ ]?\d*(?:\.\d+)?)(?P<type>[defgEFG]?)"
)


def _runtime(name: str, *arguments: ast.expr) -> ast.stmt:
    function = ast.Attribute(ast.Name(RUNTIME, ast.Load()), name, ast.Load())
    return ast.Expr(ast.Call(function, list(arguments), []))


class _Rewriter(ast.NodeTransformer):
    def __init__(self, filename: str) -> None:
        self.filename = filename
        self.claims: list[str | None] = []  # the enclosing `with` blocks, and None for each loop
        self.temporaries = 0

    def refuse(self, node: ast.stmt | ast.expr, cause: str) -> NoReturn:
        raise CompileError(f"{self.filename}:{node.lineno}: {cause}")

    def keep(self, value: ast.expr, into: list[ast.stmt]) -> str:
        self.temporaries += 1
        name = f"_claims_{self.temporaries}"
        into.append(ast.Assign([ast.Name(name, ast.Store())], value))
        return name

    def placed(self, statements: list[ast.stmt], node: ast.stmt) -> list[ast.stmt]:
        return [s if hasattr(s, "lineno") else ast.copy_location(s, node) for s in statements]

    def retreats(self, claims: list[str | None]) -> list[ast.stmt]:
        return [_runtime("end_with", ast.Name(name, ast.Load())) for name in claims[::-1] if name]

    def visit_With(self, node: ast.With) -> list[ast.stmt]:
        statements: list[ast.stmt] = []
        outer = len(self.claims)
        for item in node.items:
            self.claims.append(name := self.keep(item.context_expr, statements))
            if item.optional_vars is not None:
                statements.append(ast.Assign([item.optional_vars], ast.Name(name, ast.Load())))
        self.generic_visit(node)
        statements += node.body + self.retreats(self.claims[outer:])
        del self.claims[outer:]
        return self.placed(statements, node)

    def visit_Return(self, node: ast.Return) -> list[ast.stmt]:
        statements: list[ast.stmt] = []
        if node.value is not None and any(self.claims):
            node.value = ast.Name(self.keep(node.value, statements), ast.Load())
        return self.placed([*statements, *self.retreats(self.claims), node], node)

    def visit_For(self, node: ast.For | ast.While) -> ast.AST:
        otherwise, node.orelse = ast.Module(node.orelse, []), []
        self.claims.append(None)
        self.generic_visit(node)
        self.claims.pop()
        self.generic_visit(otherwise)
        node.orelse = otherwise.body
        return node

    def visit_Break(self, node: ast.Break | ast.Continue) -> list[ast.stmt]:
        inside = len(self.claims) - self.claims[::-1].index(None)
        return self.placed([*self.retreats(self.claims[inside:]), node], node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        outer, self.claims = self.claims, []
        self.generic_visit(node)
        self.claims = outer
        return node

    visit_While, visit_Continue = visit_For, visit_Break

    def visit_Try(self, node: ast.Try) -> NoReturn:
        self.refuse(node, "an executable cannot catch exceptions: any failure ends it")

    def visit_Expr(self, node: ast.Expr) -> list[ast.stmt]:
        call = node.value
        if not (isinstance(call, ast.Call) and getattr(call.func, "id", "") == "print"):
            return [node]
        options = {"sep": ast.Constant(" "), "end": ast.Constant("\n")}
        for keyword in call.keywords:
            if keyword.arg not in options or not isinstance(keyword.value, ast.Constant):
                self.refuse(node, "in an executable, print takes only a constant sep and end")
            options[keyword.arg] = keyword.value
        pieces = [piece for value in call.args for piece in (options["sep"], value)][1:]
        # As in Python, all values are computed before any is printed.
        values: list[ast.stmt] = []
        puts = [put for piece in (*pieces, options["end"]) for put in self.puts(piece, values)]
        return self.placed(values + puts, node)

    def puts(self, node: ast.expr, values: list[ast.stmt]) -> Iterator[ast.stmt]:
        if isinstance(node, ast.JoinedStr):
            for part in node.values:
                yield from self.puts(part, values)
        elif isinstance(node, ast.Constant):
            yield _runtime("put_bytes", ast.Constant(str(node.value)))
        elif not isinstance(node, ast.FormattedValue):
            yield _runtime("put", ast.Name(self.keep(node, values), ast.Load()))
        elif node.conversion != -1:
            self.refuse(node, "in an executable, an f-string cannot convert with ! or =")
        elif node.format_spec is None:
            yield from self.puts(node.value, values)
        else:
            name, text = self.c_format(node)
            yield _runtime(
                name, ast.Constant(text), ast.Name(self.keep(node.value, values), ast.Load())
            )

    def c_format(self, node: ast.FormattedValue) -> tuple[str, str]:
        parts = getattr(node.format_spec, "values", [])
        spec = parts[0].value if len(parts) == 1 and isinstance(parts[0], ast.Constant) else "?"
        match = _FORMAT.fullmatch(str(spec))
        is_integer = match is not None and match["type"] in ("", "d")
        if match is None or (is_integer and "." in match["rest"]):
            self.refuse(node, "an executable knows only formats such as :8d, :<.3f, :e and :g")
        start = "%" + "-" * (match["align"] == "<") + match["rest"].removeprefix("-")
        if is_integer:
            return "put_integer", f"{start}ld"
        return "put_real", start + match["type"]


def rewritten(function: Any) -> types.CodeType:
    """The function's code, with the same file and lines."""
    code: types.CodeType = function.__code__
    if code.co_name == "<lambda>" or code.co_freevars:
        return code
    lines, first = inspect.getsourcelines(code)
    tree = ast.parse(textwrap.dedent("".join(lines)))
    ast.increment_lineno(tree, first - 1)
    tree = ast.fix_missing_locations(_Rewriter(code.co_filename).visit(tree))
    constants = compile(tree, code.co_filename, "exec").co_consts
    return next(c for c in constants if isinstance(c, types.CodeType) and c.co_name == code.co_name)
