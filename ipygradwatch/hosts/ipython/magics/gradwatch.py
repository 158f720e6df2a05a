"""`%gradwatch`: switch watching on and off, and ask what it has seen."""

from __future__ import annotations

import difflib
import inspect
from typing import TYPE_CHECKING, Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_magic, magics_class

from ....engine.watcher import Watcher
from ....render.text import to_text
from ..display import publish_learning, say

if TYPE_CHECKING:
    from ....rules.base import Rule

COMMANDS = ("status", "on", "off", "tensors", "check", "hints", "explain", "ignore", "help")
_USAGE = "Use: %gradwatch COMMAND. `%gradwatch help` lists the commands."


@magics_class
class WatchMagics(Magics):
    """The `%gradwatch` magic."""

    def __init__(self, shell: Any, watcher: Watcher) -> None:
        super().__init__(shell)
        self._watcher = watcher

    @line_magic
    def gradwatch(self, line: str) -> None:
        """Control gradwatch. See also `%gradgraph?` and `%gradfix?`.

        %gradwatch [status]      Say whether it is on, and what it has recorded.
        %gradwatch on | off      Start or stop watching cells.
        %gradwatch tensors       List the live tensors that each cell made.
        %gradwatch check [all]   Say whether the model learns. `all` lists every parameter.
        %gradwatch check text    Say it as text, to paste into a question.
        %gradwatch hints         Show the latest hints in full.
        %gradwatch explain RULE  Explain a rule. With no RULE, list them all.
        %gradwatch ignore RULE   Keep quiet about a rule.
        %gradwatch help          List these commands.
        """
        settings = self._watcher.settings
        match line.partition("#")[0].split():
            case [] | ["status"]:
                say(self._status())
            case ["help" | "--help" | "-h"]:
                say(inspect.cleandoc(WatchMagics.gradwatch.__doc__ or ""))
            case ["on"]:
                settings.enabled = True
                self._watcher.begin()
                say("gradwatch is on.")
            case ["off"]:
                settings.enabled = False
                self._watcher.pause()
                say("gradwatch is off.")
            case ["tensors"]:
                say(self._tensors())
            case ["check"] | ["check", "all" | "text"] as words:
                self._check(lists_all="all" in words, as_text="text" in words)
            case ["hints"]:
                hints = (to_text(report, open_hints=True) for report in self._watcher.hint_reports)
                say("\n\n".join(hints) or "There are no hints.")
            case ["explain"]:
                for name, rule in sorted(_rules().items()):
                    say(f"{name:34} {rule.explanation().splitlines()[0]}")
            case ["explain", name]:
                say(f"{name}\n\n{_rule(name).explanation()}")
            case ["ignore", name]:
                settings.ignore = sorted({*settings.ignore, _rule(name).name})
                say(f"gradwatch will keep quiet about {name}.")
            case _:
                raise UsageError(_USAGE)

    def _status(self) -> str:
        settings, inspector = self._watcher.settings, self._watcher.inspector
        lines = ["gradwatch is on." if settings.enabled else "gradwatch is off."]
        if inspector is None:
            lines.append("It starts to record when you import torch.")
        elif passes := inspector.sampler.training.passes:
            recorded = inspector.sampler.training.recorded
            lines.append(
                f"The last cell that trained: {recorded} of {passes} backward passes recorded."
            )
        if settings.ignore:
            lines.append(f"Ignored rules: {', '.join(settings.ignore)}.")
        return "\n".join(lines)

    def _tensors(self) -> str:
        if self._watcher.inspector is None:
            return "torch has not been imported, so there is nothing to show."
        from .tensors import tensors

        with self._watcher.inspecting() as run:
            return tensors(run)

    def _check(self, *, lists_all: bool, as_text: bool) -> None:
        watcher = self._watcher
        if not watcher.settings.enabled:
            say("Cannot tell: gradwatch is off. Run `%gradwatch on`, train, and ask again.")
            return
        if (learning := watcher.learning(lists_all=lists_all)) is None:
            say("Cannot tell: no cell has called `backward` or `step` yet. Train, then ask again.")
            return
        if as_text:
            say(learning.text)
        else:
            publish_learning(self.shell, learning, lists_all=lists_all)


def _rules() -> dict[str, type[Rule]]:
    """Return the rules by name. They are imported late, since they import torch."""
    from ....engine.rule_catalog import RULES

    return RULES


def _rule(name: str) -> type[Rule]:
    """Return the rule of this name, or raise an error that suggests a close one."""
    if name not in _rules():
        close = difflib.get_close_matches(name, _rules(), n=1)
        hint = f"Did you mean {close[0]}?" if close else "%gradwatch explain lists them."
        raise UsageError(f"There is no rule named {name}. {hint}")
    return _rules()[name]
