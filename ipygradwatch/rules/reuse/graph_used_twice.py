from __future__ import annotations

import ast

import torch

from ...analysis.arguments import given_as
from ...analysis.backward.freed_graphs import BackwardTwice, FreedSubgraph, ReusedGraph, ReuseReason
from ...analysis.backward.nested_passes import FreedByNestedPass
from ...analysis.failure import Failure
from ...fixes.carried_state import end_carried_history
from ...fixes.fix import Fix, rerun
from ...fixes.recompute import compute_at_reads, repeat_shared, without_cache
from ...fixes.repeated_backward import retain_graph, spare_call
from ...record.live.names import is_a
from ...source import syntax
from ...source.bindings import origin
from ...source.editing import edits
from ...source.editing.edits import Changes
from ...tape import history
from ...tape.records import Op, Value
from ...tape.scene import Mark, Role, Scene
from ..base import WHY_NOT_RETAIN_GRAPH, Diagnosis, Rule, explains
from .overwritten_value import OverwrittenValue
from .step_before_backward import StepBeforeBackward

_TWO_CALLS = "Two `backward` calls go through {tensor}"


class GraphUsedTwice(Rule):
    """`backward` goes through a part of the graph that an earlier `backward` has freed.

    Something was kept from the last step: a hidden state, a running total, or a tensor computed
    once, outside the loop. Detach it, or compute it again in each step. `retain_graph=True` is
    right only where two losses share one forward pass. Where one loss gets `backward` twice, it
    doubles the gradients, so drop one call.

    Wrong:
        output, hidden = rnn(x, hidden)
    Right:
        output, hidden = rnn(x, hidden.detach())
    """

    supersedes = (OverwrittenValue, StepBeforeBackward)

    @explains
    def explain(self, fact: ReusedGraph) -> Diagnosis:
        freed, failure = fact.freed, fact.failure
        value, user = freed.entries[0] if freed.entries else (freed.roots[0], None)
        diagnosis = {
            ReuseReason.CARRIED: self._carried,
            ReuseReason.CELL_RUN_AGAIN: self._cell_run_again,
            ReuseReason.MADE_ONCE: self._made_once,
            ReuseReason.LIBRARY_TOO: self._library_too,
            ReuseReason.OUTDATED: self._outdated,
            ReuseReason.ONE_FORWARD: self._one_forward,
        }[fact.how](freed, value, user)
        diagnosis.scene = self._scene(freed, failure)
        first, second = freed.calls
        diagnosis.related += [(first, "the first `backward`"), (second, "needs the graph again")]
        diagnosis.advice = (
            diagnosis.advice or "Detach what is kept from the last step, or compute it again."
        )
        diagnosis.notes = [] if fact.how is ReuseReason.ONE_FORWARD else [WHY_NOT_RETAIN_GRAPH]
        # An optimizer that has failed inside its closure is left with half of a step.
        optimizer = failure.library_locals("step").get("self")
        if is_a(optimizer, torch.optim.LBFGS):
            records = self.run.tape.optimizers.values()
            built_at = [record.made for record in records if record.optimizer() is optimizer]
            for fix in diagnosis.fixes:
                fix.redo += built_at
        if fact.is_retained:
            diagnosis.explanation = (
                "It leads back to an old graph. "
                "`retain_graph=True` only hid this until the parameters changed."
            )
            for fix in diagnosis.fixes:
                if fix.changes:
                    fix.changes += edits.drop_keyword(failure.autograd_node, "retain_graph")
        return diagnosis

    @explains
    def backward_twice(self, fact: BackwardTwice) -> Diagnosis:
        repeated, removable = fact.repeated, spare_call(self.run, fact.repeated)
        first, second = repeated.first.calls[:1], repeated.second.calls[:1]
        fix = Fix(
            "Remove this `backward`",
            edits.delete(removable) if removable else [],
            "assumes that the other call is enough",
        )
        cause = syntax.sole_call(removable) or next(iter(second), None)
        return Diagnosis(
            self.say("{loss} gets `backward` twice", loss=repeated.loss),
            "The first call frees its graph. `retain_graph=True` would add its gradient twice.",
            (cause, "one call too many"),
            self._scene(fact.freed, fact.failure),
            [fix],
            [
                *((call, "the first `backward` starts here") for call in first),
                *((call, "the second `backward` starts here") for call in second),
            ],
            "Call `backward` once for each forward pass.",
        )

    @explains
    def nested(self, fact: FreedByNestedPass) -> Diagnosis:
        first, failure = fact.passes[0], fact.failure
        calls = dict.fromkeys(backward.node for backward in fact.passes)
        changes = [change for call in calls for change in retain_graph(self.run, call)]
        note = "all these calls belong to one forward pass, with the same parameters"
        marks = [Mark(op, Role.FREED) for op in history.ops([fact.shared])]
        return Diagnosis(
            self.say(_TWO_CALLS, tensor=fact.shared),
            self.say(
                "{call} runs inside another `backward`. It frees the graph behind {tensor}, "
                "which is still needed.",
                call=first,
                tensor=fact.shared,
            ),
            (first.node, "this frees the graph"),
            self.run.scene(first.roots, *marks),
            [Fix("Keep the graph", changes, note)],
            [(fact.shared.node, "computed here"), (failure.node, "needs the graph again")],
            "Give this tensor to the Function as an argument, and return its gradient.",
        )

    def _scene(self, freed: FreedSubgraph, failure: Failure) -> Scene:
        marks = [Mark(op, Role.FREED) for op in history.ops(freed.shared)]
        marks += [Mark(freed.earlier, Role.FREED)]
        marks += [Mark(failure.backward, Role.NEEDED)] if failure.backward else []
        return self.run.scene(freed.roots, *marks)

    def _carried(self, freed: FreedSubgraph, value: Value, user: Op | None) -> Diagnosis:
        """Explain a tensor that is kept from the last iteration, such as a hidden state."""
        value, user = freed.carried[0]
        return Diagnosis(
            self.say("{tensor} is kept from the last step", tensor=value),
            "It still leads back to that step's graph, which `backward` has freed.",
            (value.node, "kept for the next step"),
            fixes=end_carried_history(self.run, freed),
            related=[(user.node, "the old one is used here")],
        )

    def _cell_run_again(self, freed: FreedSubgraph, value: Value, user: Op | None) -> Diagnosis:
        return Diagnosis(
            self.say("`backward` has already run on {tensor}", tensor=value),
            "That freed its graph. Each `backward` needs a forward pass of its own.",
            (freed.site.node, "needs the graph again"),
            fixes=[rerun("Run the forward pass again", value.site)],
        )

    def _library_too(self, freed: FreedSubgraph, value: Value, user: Op | None) -> Diagnosis:
        """Explain a `backward` of the user's on a loss that a library also differentiates."""
        line = syntax.statement(freed.earlier.node)
        changes = edits.delete(line) if line and self.run.code.is_call_to(line, "backward") else []
        return Diagnosis(
            self.say(
                "{library} calls `backward` on {tensor} itself",
                library=freed.site.node,
                tensor=value,
            ),
            "Your own call comes first, and frees the graph.",
            (freed.earlier.node, "this frees the graph"),
            fixes=[
                Fix("Remove your call", changes, "assumes that you do not read the gradients here")
            ],
            advice="Return the loss, and leave `backward` to the library.",
        )

    def _made_once(self, freed: FreedSubgraph, value: Value, user: Op | None) -> Diagnosis:
        """Explain a tensor that is computed before the loop and used in every step."""
        made = _own_expression(value)
        again = without_cache(made) or repeat_shared(freed, user) or compute_at_reads(made)
        recompute = Fix(
            "Compute it in each step", again, "assumes that the parameters behind it should learn"
        )
        detach = [change for v, op in freed.entries for change in self._detach(v, op, freed)]
        constant = Fix(
            "Treat it as a constant",
            detach,
            "assumes that this loop should not train the parameters behind it",
        )
        learning = self.run.stepped_since(freed.earlier.index)
        learning = learning or {w for w in freed.behind if w.filled or w in self.run.optimizer_of}
        is_trained_elsewhere = (
            freed.behind & self.run.optimizer_of.keys() and not learning & freed.behind
        )
        if is_trained_elsewhere and learning:
            entry = self._entry(freed)
            if entry and _is_used_later(value, freed):
                return self._not_detached(value, entry, [])
        fixes = [recompute, constant] if learning & freed.behind else [constant, recompute]
        return Diagnosis(
            self.say("{tensor} is computed only once", tensor=value),
            "Every step uses it, but the first `backward` has freed its graph.",
            (made, "computed once"),
            fixes=[recompute]
            if learning & freed.leaves_only_behind or not freed.entries
            else fixes,
            related=[(user.node if user else None, "used in every step")],
        )

    def _detach(self, value: Value, user: Op, freed: FreedSubgraph) -> Changes:
        """Detach the value where it is made, or where it is used if that code is shared."""
        made = _own_expression(value)
        is_shared_code = any(made in v.site.nodes() for v in freed.new_values if v.site)
        is_one_tensor = isinstance(made, ast.expr) and not isinstance(
            syntax.assigned_to(made), ast.Tuple
        )
        place = made if is_one_tensor and not is_shared_code else given_as(self.run, user, value)
        return edits.append(place, ".detach()") if place else []

    def _outdated(self, freed: FreedSubgraph, value: Value, user: Op | None) -> Diagnosis:
        """Explain two passes through one forward pass, with an update between them."""
        site = user.site if user else None
        node = site and (site.in_frame_of(freed.site.shared_frame(site, value.site)) or site.node)
        note = "the second loss then sees the new parameters"
        return Diagnosis(
            self.say(_TWO_CALLS, tensor=value),
            "The first has freed its graph, and the parameters have changed since.",
            (node, "this uses the old graph")
            if node
            else (freed.site.node, "needs the graph again"),
            fixes=[Fix("Run the forward pass again", repeat_shared(freed, user), note)],
        )

    def _one_forward(self, freed: FreedSubgraph, value: Value, user: Op | None) -> Diagnosis:
        """Explain two losses that share one forward pass."""
        title = self.say(_TWO_CALLS, tensor=value)
        fixes = [
            Fix(
                "Keep the graph for the second `backward`",
                retain_graph(self.run, freed.earlier.node),
                "both come from one forward pass, with the same parameters",
            )
        ]
        was_for_others = freed.earlier.accumulates and self.run.tape.steps_after(
            freed.earlier.index
        )
        if was_for_others and (entry := self._entry(freed)):
            return self._not_detached(value, entry, fixes)
        why = "The first frees its graph, and the second still needs it."
        return Diagnosis(title, why, (freed.calls[0], "this frees the graph"), fixes=fixes)

    def _not_detached(self, value: Value, entry: ast.expr, others: list[Fix]) -> Diagnosis:
        """Explain a first loss that should have taken the shared tensor detached."""
        title = self.say("Detach {tensor} in this loss", tensor=value)
        note = "its step does not use those gradients"
        return Diagnosis(
            self.say(_TWO_CALLS, tensor=value),
            "The first does not train the parameters behind it, but it frees their graph.",
            (entry, "this is not detached"),
            fixes=[Fix(title, edits.append(entry, ".detach()"), note), *others],
        )

    def _entry(self, freed: FreedSubgraph) -> ast.expr | None:
        """The expression by which the shared part enters the earlier loss."""
        own = [v for v in history.graph(freed.earlier.roots) if v not in freed.shared]
        for op in history.ops(own):
            for value in freed.shared.intersection(op.inputs):
                return self._outermost_read(op, value) or given_as(self.run, op, value)
        return None

    def _outermost_read(self, op: Op, value: Value) -> ast.expr | None:
        """The first name or attribute that holds the value, in the calls that led to the op."""
        tensor = self.run.tape.tensor(value)
        made = value.site.nodes() if value.site else []
        stack = op.site.nodes() if op.site else []
        for call in reversed(stack):
            for node in ast.walk(call):
                is_read = isinstance(getattr(node, "ctx", None), ast.Load)
                if not is_read or not isinstance(node, ast.expr):
                    continue
                if tensor is not None and self.run.code.resolve(node) is tensor:
                    return node
                if origin(node) in made:
                    return node
        return None


def _is_used_later(value: Value, freed: FreedSubgraph) -> bool:
    """Whether the function that made it reads it again after the loop that fails."""
    frame = freed.site.shared_frame(value.site)
    made = value.site.in_frame_of(frame) if value.site else None
    target = syntax.assigned_to(made)
    if not (target and frame and frame.node and (loops := syntax.loops(frame.node))):
        return False
    later = (node for line in syntax.following(loops[0]) for node in ast.walk(line))
    reads = (node for node in later if isinstance(node, (ast.Name, type(target))))
    return any(ast.unparse(n) == ast.unparse(target) or origin(n) is made for n in reads)


def _own_expression(value: Value) -> ast.AST | None:
    """The outermost expression that is this very tensor, and not a list or object that holds it."""
    stack = value.site.nodes() if value.site else []
    return next(
        (node for node in stack[:-1] if not _is_returned(node)), stack[-1] if stack else None
    )


def _is_returned(node: ast.AST) -> bool:
    """Whether the function around the expression returns its value."""
    function = syntax.scope(node)
    returned = [r.value for r in ast.walk(function) if isinstance(r, ast.Return)]
    return (
        any(node in (value, origin(value)) for value in returned)
        or getattr(function, "body", None) is node
    )
