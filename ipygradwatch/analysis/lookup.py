"""What the user's code means in the live kernel, found without running any of it."""

from __future__ import annotations

import ast
import builtins
import sys
from collections import ChainMap
from collections.abc import Iterator
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import torch

from .._util.frames import variables_of
from ..record.live.names import Names, Reference, is_a, resolve
from ..source import syntax
from ..source.bindings import definition, imported_as, names, parameters
from ..source.document import Source
from ..source.editing import edits
from ..tape.kinds import Kind
from ..tape.records import Op, OptimizerRecord
from .live_state import LiveState

_TORCH_MODULES = ("torch", "torch.autograd", "torch.nn.functional")


class Lookup:
    """Answers questions about nodes of the user's syntax tree. It is `run.code`."""

    def __init__(self, run: LiveState) -> None:
        self._run = run

    def variables(self, node: ast.AST) -> ChainMap[str, Any]:
        """What names mean at a node: each function's own, innermost first, and then globals."""
        source, functions = syntax.source_of(node), syntax.functions_around(node)
        return ChainMap(*map(self._locals, functions), self._globals(source))

    def _locals(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> dict[str, Any]:
        """A function's variables, if it is running."""
        for frame in reversed(self._run.frames):
            code = self._run.sources.users(frame.f_code)
            if (
                code
                and code.source is syntax.source_of(function)
                and frame.f_code.co_name == function.name
            ):
                return variables_of(frame)
        # The call has ended, but a class with one instance still tells what `self` was.
        owner = syntax.parent(function)
        if not (isinstance(owner, ast.ClassDef) and function.args.args) or function.decorator_list:
            return {}
        things = self._run.once("things", lambda: [s.target for s in self._run.names.all(object)])
        instances = [
            thing for thing in things if any(k.__name__ == owner.name for k in type(thing).__mro__)
        ]
        return {function.args.args[0].arg: instances[0]} if len(instances) == 1 else {}

    def _globals(self, source: Source) -> Any:
        """The globals of a file's module, or else the notebook's."""
        file = source.document.file
        if not file:
            return self._run.namespace
        return self._run.once(("globals", file), lambda: self._globals_of_file(file))

    def _globals_of_file(self, file: str) -> Any:
        for module in list(sys.modules.values()):
            if is_a(module, ModuleType) and vars(module).get("__file__") == file:
                return vars(module)
        for frame in self._run.frames:
            if frame.f_globals.get("__file__") == file:
                return frame.f_globals
        return self._run.namespace

    def visible(self, near: ast.AST) -> list[Names]:
        """What code at a node can name, nearest scope first, so that `self` beats a global."""
        scopes = self.variables(near).maps
        return self._run.once(syntax.scope(near), lambda: [Names([scope]) for scope in scopes])

    def references(self, thing: object, near: ast.AST) -> list[Reference]:
        """The ways to write an object at a node, from the nearest scope that has any."""
        return next(filter(None, (each.references(thing) for each in self.visible(near))), [])

    def reference(self, thing: object, near: ast.AST) -> Reference | None:
        """The best way to write an object at a node."""
        return next(filter(None, (each.reference(thing) for each in self.visible(near))), None)

    def name_of(self, record: OptimizerRecord, near: ast.AST) -> str | None:
        """How code at a node names an optimizer, even if its function has ended since."""
        reference, target = (
            self.reference(record.optimizer(), near),
            syntax.assigned_to(record.node),
        )
        if target and syntax.scope(target) is syntax.scope(near):
            return syntax.text(target)
        return reference.path if reference and record.optimizer() is not None else None

    def is_local(self, thing: object, near: ast.AST) -> bool:
        """Whether an object is an argument of the function around a node."""
        function = syntax.scope(near)
        own = parameters(function) if isinstance(function, syntax.FUNCTIONS) else []
        return any(self.variables(near).get(argument.arg) is thing for argument in own)

    def suits_all_callers(self, path: str, near: ast.AST) -> bool:
        """Whether a name may be written at a node, whoever calls the function around it.

        A global may not, if several lines call the function: each may mean another object.
        """
        *functions, _ = self.variables(near).maps
        head = path.partition(".")[0].partition("[")[0]
        if not functions or any(head in variables for variables in functions):
            return True
        sources, function = self._run.sources, syntax.scope(near)
        if any(name.id == head for name in names(function, ast.Store)):
            return True
        callers = set()
        for site in sources.sites.values():
            if site.code.code.co_name != getattr(function, "name", None) or not site.caller:
                continue
            is_current = site.top is not None and sources.latest(site.top) is site.top
            if is_current and site.node and syntax.scope(site.node) is function:
                callers.add(site.caller.node)
        return len(callers) < 2

    def resolve(self, node: ast.AST | None) -> Any:
        """The live object that an expression stands for, or None if that cannot be told."""
        return resolve(node, self.variables(node)) if isinstance(node, ast.expr) else None

    def meaning(self, node: ast.AST) -> str:
        """The full name of a dotted expression: "numpy.log" for `np.log`."""
        head, *rest = parts = ast.unparse(node).split(".")
        if not all(map(str.isidentifier, parts)):
            return ""
        if name := _own_name(self.resolve(node)):
            return name
        if isinstance(alias := definition(node), (ast.Name, ast.Attribute)):
            return self.meaning(alias)
        thing: Any = self.variables(node).get(head)
        if is_a(thing, ModuleType):
            return ".".join([thing.__name__, *rest])
        every = (source for cell in self._run.sources.cells.values() for source in cell.sources)
        cells = [source for source in every if "import" in source.python and head in source.python]
        meanings = ChainMap(*(imported_as(s.tree) for s in (syntax.source_of(node), *cells)))
        return ".".join([meanings.get(head, head), *rest])

    def called(self, call: ast.AST | None) -> str:
        """The name of the function or class that a call runs, whatever the user has named it."""
        if not isinstance(call, ast.Call):
            return ""
        name = _own_name(self.resolve(call.func))
        if not name and isinstance(call.func, ast.Name) and not hasattr(builtins, call.func.id):
            name = self.meaning(call.func)
        return name.rpartition(".")[2] or syntax.called_name(call) or ""

    def is_call_to(self, statement: ast.AST | None, *names: str) -> bool:
        """Whether a statement does nothing but call one of these, under any alias."""
        return self.called(syntax.sole_call(statement)) in names

    def calls_of(self, kind: type) -> list[ast.Call]:
        """Each call in the user's code that builds an instance of a class."""
        return [call for call in self.find(ast.Call) if self.called(call) == kind.__name__]

    def is_legacy_constructor(self, call: ast.AST | None) -> bool:
        """Whether it is `torch.Tensor([...])` or its kin, which no mode sees as an op."""
        return self.called(call).endswith("Tensor")

    def owner(self, call: ast.AST | None) -> ast.expr | None:
        """The object that a method is called on: `x` in `x.op()`. None for `torch.op(x)`."""
        owner = syntax.receiver(call)
        if owner is None or is_a(thing := self.resolve(owner), ModuleType):
            return None
        return None if thing is None and self.meaning(owner) in _TORCH_MODULES else owner

    def subject(self, call: ast.AST | None) -> ast.expr | None:
        """The tensor that a call acts on: `x` in `x.op()`, `torch.op(x)`, `torch.op(input=x)`."""
        return self.owner(call) or syntax.first_argument(call)

    def differentiated(self, call: ast.AST | None) -> ast.expr | None:
        """The loss in `loss.backward()`, `autograd.grad(loss, w)` or `fabric.backward(loss)`."""
        name, owner = self.called(call), self.owner(call)
        if name not in ("backward", "grad", "manual_backward"):
            return None
        if name == "backward" and owner:
            thing = self.resolve(owner)
            if thing is None or is_a(thing, (torch.Tensor, int, float)):
                return owner
        given = (syntax.argument(call, 0, name) for name in ("outputs", "tensors", "loss"))
        return next(filter(None, given), None)

    def spell(self, name: str, near: ast.AST) -> tuple[str, edits.Changes]:
        """How the user would write a name such as "torch.nn.Parameter", and any import it needs."""
        aliases: dict[str, str] = {}
        for alias, thing in self.variables(near).items():
            if is_a(thing, ModuleType) and not alias.startswith("_"):
                is_used_here = f"{alias}." in syntax.document_of(near).text
                if is_used_here or thing.__name__ not in aliases:
                    aliases[thing.__name__] = alias
        parts = name.split(".")
        for length in range(len(parts) - 1, 0, -1):
            if alias := aliases.get(".".join(parts[:length]), ""):
                return ".".join([alias, *parts[length:]]), []
        return name, edits.add_import(near, f"import {parts[0]}")

    def find(self, kind: type[syntax.Node]) -> Iterator[syntax.Node]:
        """Each node of a kind in the user's code, newest cell first."""
        for source in reversed(self._run.sources.all()):
            yield from (node for node in ast.walk(source.tree) if isinstance(node, kind))

    def assigned(self, name: ast.AST | None) -> ast.expr | None:
        """The expression that a name was given, in its own scope or else in any cell."""
        if not isinstance(name, (ast.Name, ast.Attribute)):
            return None
        text = ast.unparse(name)
        given = (a.value for a in self.find(ast.Assign) if ast.unparse(a.targets[0]) == text)
        return definition(name) or next(given, None)

    def is_method(self, op: Op) -> bool:
        """Whether the user wrote `x.op()` rather than `torch.op(x)`."""
        return op.kind is not Kind.WRAP and self.owner(op.own_node) is not None


def _own_name(thing: Any) -> str:
    """The public name of a function or class, such as "torch.tensor". Empty for other things."""
    if type(thing) is MethodType:
        thing = thing.__func__
    if is_a(thing, type):  # a metaclass may have hooked its attributes
        module, name = (vars(type)[key].__get__(thing) for key in ("__module__", "__name__"))
    elif type(thing) in (FunctionType, BuiltinFunctionType):
        module, name = thing.__module__, thing.__name__
    elif type(thing).__module__ == "numpy" and callable(thing):
        numpy = vars(sys.modules["numpy"])  # scipy's functions are of numpy's types too
        is_numpys = numpy.get(thing.__name__) is thing
        module = getattr(thing, "__module__", "numpy" if is_numpys else "")
        name = thing.__name__
    else:
        return ""
    if not isinstance(module, str) or not module:
        return ""
    public = [part for part in module.split(".") if not part.startswith("_")]
    return name if module == "builtins" else ".".join([*public, name])
