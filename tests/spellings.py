"""Respell a case's cells without changing what they compute, or which line does what.

A spelling takes an AST node and returns the source to put in its place, or None to leave it.
"""

import ast
import inspect
import itertools
import pkgutil
from collections import defaultdict
from types import ModuleType

import torch

from ipygradwatch.source.bindings import imported_as
from tests.casefile import Version
from tests.notebook import PRELUDE

OPERATORS = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Lt: "lt",
    ast.LtE: "le",
}
# `torch.f(x, ...)` and `x.f(...)` take the same arguments.
BOTH_WAYS = """abs acos argmax clamp clone detach exp flatten log log_softmax max mean min pow relu
    round sigmoid sign softmax sqrt square squeeze std sum tanh unsqueeze""".split()  # noqa: SIM905
ALIASED = ("torch", "numpy", "math", "copy")
SEEN = defaultdict(set)  # for each expression of the latest probe, whether it gave tensors


def note(key, value):
    SEEN[key].add(isinstance(value, torch.Tensor))
    return value


def rewrite(text, spell):
    """Apply a spelling, from the inside out, to all that stands on a single line."""

    class Respell(ast.NodeTransformer):
        def visit(self, node):
            if isinstance(node, ast.JoinedStr):
                return node
            self.generic_visit(node)
            if (new := spell(node)) is None:
                return node
            body = ast.parse(new).body
            if isinstance(node, ast.stmt):
                return body
            body[0].value.identity = node.identity
            return body[0].value

    rows = [row.encode() for row in text.split("\n")]  # ast counts columns in bytes
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.expr):
            node.identity = hash((text, node.end_lineno, *place(node)))
    for node in sorted(single_lines(tree), key=place, reverse=True):
        old, (line, start, end) = ast.unparse(node), place(node)
        new = Respell().visit(node)
        new = "; ".join(map(ast.unparse, new if isinstance(new, list) else [new]))
        if new != old:
            rows[line - 1] = rows[line - 1][:start] + new.encode() + rows[line - 1][end:]
    return b"\n".join(rows).decode()


def place(node):
    return node.lineno, node.col_offset, node.end_col_offset


def single_lines(node):
    """The largest expressions and simple statements that each stand on one line."""
    for child in ast.iter_child_nodes(node):
        is_block = isinstance(child, ast.stmt) and hasattr(child, "body")
        is_whole = isinstance(child, (ast.expr, ast.stmt)) and not is_block
        if is_whole and child.lineno == child.end_lineno:
            yield child
        elif not isinstance(child, ast.JoinedStr):
            yield from single_lines(child)


def code(*nodes):
    return ", ".join(map(ast.unparse, nodes))


def operation(node):
    """The name and the two sides of `a + b` or `a > b`."""
    match node:
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            return OPERATORS.get(type(op)), left, right
    return None, None, None


class Speller:
    """The spellings of one version of a case."""

    def __init__(self, version, run):
        """`run` plays a version. It is used once, to learn which expressions give tensors."""
        self.version = version
        self.imports = imported_as(ast.parse("\n".join([PRELUDE, *version.cells.values()])))
        self.aliases = {}
        self.numbers = itertools.count()
        SEEN.clear()
        probe = self.respelled(["probed"])
        probe.cells = {"probe": f"from {__name__} import note as _note"} | probe.cells
        run(probe)
        self.tensors = {key for key, seen in SEEN.items() if seen == {True}}

    def respelled(self, spellings):
        """Only the first spelling can tell tensors from other values."""
        cells, self.aliases = self.version.cells, {}
        for spell in (getattr(self, name) for name in spellings):
            cells = {name: rewrite(text, spell) for name, text in cells.items()}
        head = {"aliases": "\n".join(self.alias_lines())} if self.aliases else {}
        return Version(head | cells, self.version.files)

    def alias_lines(self):
        for number, (name, alias) in enumerate(self.aliases.items()):
            module, _, last = name.rpartition(".")
            if number % 2:
                yield f"from {module} import {last} as {alias}"
            else:
                yield f"import {module} as _module; {alias} = _module.{last}"

    def is_tensor(self, node):
        return getattr(node, "identity", None) in self.tensors

    def imported(self, node):
        """The full name and the object of a function or class that a library's module holds."""
        head, *rest = ast.unparse(node).split(".")
        name = ".".join([self.imports.get(head, ""), *rest])
        if name.partition(".")[0] not in ALIASED:
            return None, None
        try:
            module = pkgutil.resolve_name(name.rpartition(".")[0])
            return (
                (name, pkgutil.resolve_name(name)) if type(module) is ModuleType else (None, None)
            )
        except (AttributeError, ValueError):
            return None, None

    def probed(self, node):
        kinds = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.BinOp, ast.UnaryOp)
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        if isinstance(node, kinds) and is_read and code(node) != "super":
            return f"_note({node.identity}, {code(node)})"
        return None

    def methods(self, node):
        """`a - b` becomes `a.sub(b)`, and `torch.exp(a)` becomes `a.exp()`."""
        name, left, right = operation(node)
        if name and self.is_tensor(left) and self.is_tensor(node) | isinstance(node, ast.Compare):
            return f"({code(left)}).{name}({code(right)})"
        match node:
            case ast.Call(ast.Attribute(ast.Name("torch"), name), [first, *rest], keywords):
                if name in BOTH_WAYS and self.is_tensor(first):
                    return f"({code(first)}).{name}({code(*rest, *keywords)})"
            case ast.AugAssign(target, op, value) if type(op) in OPERATORS:
                if self.is_tensor(value) and ".grad" in code(value):  # so the target is one too
                    return f"{code(target)}.{OPERATORS[type(op)]}_({code(value)})"
        return None

    def functions(self, node):
        """`a - b` becomes `torch.sub(a, b)`, and `a.exp()` becomes `torch.exp(a)`."""
        name, left, right = operation(node)
        if name and self.is_tensor(left) and self.is_tensor(node) | isinstance(node, ast.Compare):
            return f"torch.{name}({code(left, right)})"
        match node:
            case ast.Call(ast.Attribute(owner, "backward"), [], keywords) if self.is_tensor(owner):
                if "gradient" not in code(*keywords):
                    return f"torch.autograd.backward({code(owner, *keywords)})"
            case ast.Call(ast.Attribute(owner, name), args, keywords) if name in BOTH_WAYS:
                if self.is_tensor(owner):
                    return f"torch.{name}({code(owner, *args, *keywords)})"
        return None

    def aliased(self, node):
        """`torch.tensor(a)` becomes `f0(a)`, with `f0` assigned or imported under that name."""
        name, _ = self.imported(node.func) if isinstance(node, ast.Call) else (None, None)
        if name is None:
            return None
        alias = self.aliases.setdefault(name, f"alias{len(self.aliases)}")
        return f"{alias}({code(*node.args, *node.keywords)})"

    def keywords(self, node):
        """`F.mse_loss(a, b)` becomes `F.mse_loss(input=a, target=b)`."""
        name, function = self.imported(node.func) if isinstance(node, ast.Call) else (None, None)
        if name is None or any(isinstance(arg, ast.Starred) for arg in node.args):
            return None
        if name in ("torch.tensor", "torch.as_tensor"):
            names = ["data"]
        elif name.removeprefix("torch.") in BOTH_WAYS:
            names = ["input"]
        elif name.startswith("torch.") and is_python(function):
            slots = inspect.signature(function).parameters.values()
            names = [slot.name for slot in slots if slot.kind is slot.POSITIONAL_OR_KEYWORD]
        else:
            return None
        if len(node.args) > len(names):
            return None
        named = [ast.keyword(*pair) for pair in zip(names, node.args, strict=False)]
        return f"{code(node.func)}({code(*named, *node.keywords)})"

    def assigned(self, node):
        """`opt.step()` becomes `unused = opt.step()`."""
        is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
        return f"unused = {code(node)}" if is_call else None

    def in_two_steps(self, node):
        """`a = f(b)` becomes `new0 = f(b); a = new0`."""
        if not isinstance(node, ast.Assign) or not self.is_tensor(node.value):
            return None
        if not isinstance(node.value, (ast.Call, ast.BinOp)) or node.targets[1:]:
            return None
        new = f"new{next(self.numbers)}"
        return f"{new} = {code(node.value)}; {code(*node.targets)} = {new}"


def is_python(function):
    return inspect.isfunction(function.__init__ if isinstance(function, type) else function)


# Several at once, since each takes a run of the case.
SPELLINGS = {
    "methods, aliased": ("methods", "aliased"),
    "functions, assigned": ("functions", "assigned"),
    "two steps, keywords": ("in_two_steps", "keywords"),
}
