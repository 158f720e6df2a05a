"""Run definitions again, or a whole module, so that live objects take on the new code.

The text runs again, and as it binds each class or function, the old one takes the new
code and keeps the name. So a trained model, `isinstance` and pickling all go on working.
IPython's autoreload is not used: it recurses without end on an `autograd.Function`.
"""

from __future__ import annotations

import inspect
import sys
from collections import ChainMap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ...source.libraries import is_users_file

_METHODS = (FunctionType, staticmethod, classmethod, property)


def reload_file(path: Path, namespace: dict[str, Any]) -> None:
    """Reload each module made from this file. `namespace` may hold names imported from them."""
    for module in modules_of(path):
        # Not importlib.reload: it searches sys.path anew, and may find another file or none.
        code = compile(path.read_bytes(), str(module.__file__), "exec", dont_inherit=True)
        redefine(code, vars(module), namespace)


def redefine(code: CodeType, module_globals: dict[str, Any], namespace: dict[str, Any]) -> None:
    """Run `code` in a module's globals, merging each new class or function into the old one."""
    exec(code, module_globals, _Bindings(module_globals, namespace))


def modules_of(path: Path) -> list[ModuleType]:
    """Return the imported modules that were made from this file."""
    return [module for module, file in _users_modules() if Path(file).resolve() == path.resolve()]


def _users_modules() -> Iterator[tuple[ModuleType, str]]:
    for name, module in sys.modules.copy().items():
        if name != "__main__" and issubclass(type(module), ModuleType):
            # Plain attribute access would make a lazy module load.
            filename = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(filename, str) and is_users_file(filename):
                yield module, filename


class _Bindings(ChainMap[str, Any]):
    """The module's variables, as its text sees them while it runs again."""

    def __init__(self, module_globals: dict[str, Any], namespace: dict[str, Any]) -> None:
        super().__init__(module_globals)
        self._namespace = namespace
        self._before = dict(module_globals)

    def __setitem__(self, name: str, new: Any) -> None:
        old = self._before.get(name)
        if new is not old and self._defines(name, old) and self._defines(name, new):
            if isinstance(old, type) and isinstance(new, type):
                new = _merge_class(old, new)
            elif (new := _merge_function(old, new)) is not old:
                self._replace_where_imported(old, new)
        super().__setitem__(name, new)

    def _replace_where_imported(self, old: Any, new: Any) -> None:
        for names in [self._namespace, *(vars(module) for module, _ in _users_modules())]:
            names.update({alias: new for alias, thing in names.items() if thing is old})

    def _defines(self, name: str, thing: Any) -> bool:
        """Whether `thing` is a class or function that this module defines under `name`.

        False for an import, and for a mere alias such as `activation = swish`.
        """
        if not issubclass(type(thing), (type, FunctionType)):
            return False
        return thing.__module__ == self["__name__"] and thing.__name__ in (name, "<lambda>")


def _merge_function(old: Any, new: Any) -> Any:
    """The function to use from now on. It is the new one where a decorator may have changed."""
    inner_old, inner_new = inspect.unwrap(old), inspect.unwrap(new)
    if not (isinstance(inner_old, FunctionType) and isinstance(inner_new, FunctionType)):
        return new
    if inner_old.__closure__ or inner_new.__closure__:
        return new
    inner_old.__code__, inner_old.__defaults__ = inner_new.__code__, inner_new.__defaults__
    inner_old.__kwdefaults__ = inner_new.__kwdefaults__
    return old if inner_old is old and inner_new is new else new


def _merge_class(old: type, new: type) -> type:
    """Give the old class the new one's methods, and return it.

    Other attributes are state, and stay.
    """
    for name, member in vars(new).items():
        if isinstance(member, _METHODS):
            _redirect_super(member, new, old)
            setattr(old, name, member)
        elif _is_inner_class(member, new) and _is_inner_class(vars(old).get(name), old):
            _merge_class(vars(old)[name], member)
    for name, member in list(vars(old).items()):
        if name not in vars(new) and isinstance(member, _METHODS):
            written_here = f"{old.__qualname__}.{name}"
            if getattr(member, "__qualname__", None) == written_here:
                delattr(old, name)
    return old


def _is_inner_class(member: Any, outer: type) -> bool:
    return isinstance(member, type) and member.__qualname__.startswith(f"{outer.__qualname__}.")


def _redirect_super(method: Any, new: type, old: type) -> None:
    """Make `super()` in a method refer to the old class.

    A bare `super()` finds its class in a closure, which may lie under decorators.
    """
    pending = [method.fget, method.fset] if isinstance(method, property) else [method]
    for function in pending:
        for cell in getattr(getattr(function, "__func__", function), "__closure__", None) or ():
            with suppress(ValueError):  # the cell is empty
                content = cell.cell_contents
                if content is new:
                    cell.cell_contents = old
                elif isinstance(content, FunctionType) and content not in pending:
                    pending.append(content)
