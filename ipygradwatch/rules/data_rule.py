"""The base class of the rules about a model's inputs and targets."""

from __future__ import annotations

import ast

from ..analysis.arguments import given_as
from ..analysis.data.batches import Batch, Comparison, Input, before_views
from ..analysis.forward.origins import Origin, follow, same_numbers
from ..analysis.forward.source_walk import binding_of
from ..fixes.layers import operand
from ..source import syntax
from ..source.sites import Site
from ..tape import history
from ..tape.kinds import Kind
from ..tape.records import Op, Value
from ..tape.scene import Mark, Role, Scene
from .backward.non_finite_gradient import NonFiniteGradient
from .backward.zero_gradient import ZeroGradient
from .base import Rule, Spot
from .dynamics_rule import DynamicsRule


class DataRule(Rule):
    """A rule about the data, which also explains the NaN or the stuck loss that follows."""

    leaves_graph_whole = True
    supersedes = (NonFiniteGradient, ZeroGradient, DynamicsRule)

    def scene(self, batch: Batch, op: Op) -> Scene:
        return self.run.scene(batch.backward.roots, Mark(op, Role.FAULT))

    def start_again(self, batch: Batch) -> list[Site | None]:
        """Return where the parameters were made, as they have been trained on the wrong data."""
        return [leaf.made for leaf in history.reached_leaves(batch.backward.roots)]

    def target(self, loss: Comparison) -> ast.AST | Value:
        """Return the target as the user wrote it, for a sentence."""
        named = (value for value in before_views(loss.target) if self.run.reference(value))
        given = operand(self.run, loss.op, loss.target) if loss.target in loss.op.inputs else None
        return given or next(named, loss.target)

    def input_node(self, given: Input) -> ast.expr | None:
        """Return the expression that gives an input to the model, where that can be told."""
        if given.node is given.layer.own_node:
            return given_as(self.run, given.layer, given.value)
        is_simple = isinstance(given.node, ast.Call) and not given.node.keywords
        arguments = getattr(given.node, "args", [])
        return arguments[0] if is_simple and len(arguments) == 1 else None

    def target_spots(self, loss: Comparison, label: str) -> tuple[Spot, list[Spot]]:
        """Blame the user's line that computed the targets, or else where they were made."""
        for value in history.lineage([loss.target]):
            op = before_views(value)[-1].op
            if op and op.kind is Kind.COMPUTE and op.own_node and op.inputs:
                return (op.own_node, label), [(loss.op.node, "the loss takes them here")]
        (node, _), related = self.where_made(
            loss.target, loss.op, label, "the loss takes them here"
        )
        # `torch.from_numpy(mask)` only converts what another line has computed.
        array = syntax.first_argument(node) if related else None
        binding = binding_of(self.run, array) if isinstance(array, ast.Name) else None
        line = syntax.statement(binding)
        return (line.value if isinstance(line, ast.Assign) else node, label), related

    def where_made(self, value: Value, use: Op, label: str, note: str) -> tuple[Spot, list[Spot]]:
        """Blame the line where data became a tensor, or else the one where `use` takes it."""
        used = use.node if history.is_loss(use) else Input(value, use).node
        start = Origin(given_as(self.run, use, value), site=use.site)
        origin = follow(self.run, start, value, _is_unchanged)
        write = origin.value.op if origin.value else None
        made = syntax.statement(write.node) if write and write.written else origin.node
        if made is None or used is None or syntax.statement(made) is syntax.statement(used):
            return (used, label), []
        return (made, label), [(used, note)]


def _is_unchanged(source: Value, result: Value) -> bool:
    return same_numbers(source, result) and not (result.op and result.op.written)
