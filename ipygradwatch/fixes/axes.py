"""Edits that add, drop or move the axes of a tensor, and never mix its samples."""

from __future__ import annotations

import ast

from ..analysis.arguments import given_as
from ..analysis.forward.branches import missing_output_padding
from ..analysis.forward.failed_call import FailedCall
from ..analysis.forward.moves import Move, Moves, Shape
from ..analysis.forward.origins import Origin
from ..analysis.forward.size_arguments import layer_call
from ..analysis.forward.size_origins import SizeOrigin
from ..analysis.run import Run
from ..source import syntax
from ..source.editing import edits
from ..source.editing.edits import Changes
from .fix import Fix


def rearrange(origin: Origin, shape: Shape, moves: Moves) -> Changes:
    """Apply moves to a batch of this shape, where it is made: as a batch, or sample by sample."""
    if origin.editable is None:
        return []
    suffix, ndim = "", origin.ndim
    for move in moves:
        suffix += _method(move, len(shape), ndim)
        ndim = None if ndim is None else ndim + len(move.apply(shape)) - len(shape)
        shape = move.apply(shape)
    return edits.append(origin.editable, suffix)


def _method(move: Move, batch_ndim: int, ndim: int | None) -> str:
    """Spell a move for a tensor of `ndim` axes. If that is not known, count axes from the end."""
    first = 1 - batch_ndim if ndim is None else ndim - batch_ndim + 1  # the axis after the batch
    if move is Move.CHANNELS_FIRST and batch_ndim == 4 and ndim:
        return ".permute(0, 3, 1, 2)" if ndim == 4 else ".permute(2, 0, 1)"
    if move in (Move.CHANNELS_FIRST, Move.FEATURES_LAST) and batch_ndim == 3:
        return f".transpose({first}, {first + 1})"
    methods = {
        Move.ADD_BATCH: ".unsqueeze(0)",
        Move.ADD_CHANNEL: f".unsqueeze({first - 1 if ndim is None else first})",
        Move.ADD_FEATURE: ".unsqueeze(-1)",
        Move.DROP_CHANNEL: f".squeeze({first})",
        Move.CHANNELS_FIRST: f".movedim(-1, {first})",
        Move.FEATURES_LAST: f".movedim({first}, -1)",
        Move.FLATTEN: f".flatten({first})",
    }
    return methods[move]


def flatten_input(run: Run, call: FailedCall) -> Changes:
    """Flatten the input of a layer: where the layer is called, or before it in a `Sequential`."""
    if given := given_as(run, call.op, call.mismatch.value):
        return edits.append(given, ".flatten(1)")
    built = layer_call(call.op)
    if built is None or run.code.called(syntax.parent(built)) != "Sequential":
        return []
    name, imports = run.code.spell("torch.nn.Flatten", built)
    has_own_line = syntax.start(built)[1] == len(edits.indent_of(built))
    gap = f"\n{edits.indent_of(built)}" if has_own_line else " "
    return imports + edits.wrap(built, f"{name}(),{gap}", "")


def squeeze_arguments(axes: tuple[int, ...]) -> str:
    """Spell the argument of `squeeze` for one axis or several."""
    return str(axes[0] if len(axes) == 1 else axes)


def set_argument(call: ast.AST | None, position: int, name: str, value: str) -> Changes:
    """Give a call an argument, in the place of one that it has by position or by name."""
    if not isinstance(call, ast.Call) or syntax.unpacks_arguments(call):
        return []
    given = syntax.argument(call, position, name)
    return edits.replace(given, value) if given else edits.set_keyword(call, name, value)


def drop_last(loader: ast.Call | None) -> Fix:
    """A fix that makes a `DataLoader` leave out a last batch that is not full."""
    changes = edits.set_keyword(loader, "drop_last", "True") if loader else []
    return Fix("Leave out the last batch", changes, "a few samples are skipped in each epoch")


def output_padding(origin: SizeOrigin, wanted: int) -> Fix:
    """A fix that makes a transposed convolution give this size, if its `output_padding` can."""
    padding, changes = missing_output_padding(origin, wanted), []
    if padding is not None:
        changes = set_argument(layer_call(origin.op), 5, "output_padding", str(padding))
    return Fix("Set `output_padding`", changes, "it gives back what a stride has rounded off")


def batch_first(layer: ast.Call) -> Fix:
    """A fix that makes a layer take the first axis of its input for the batch."""
    changes = edits.set_keyword(layer, "batch_first", "True")
    return Fix("Set `batch_first=True`", changes, "assumes that your batch axis comes first")
