"""The tape's records: which op made each tensor, and from what.

Records hold no graph node and no tensor of the user's. They point backwards only, from a `Value`
to its `Op` to that op's input values, so history lasts as long as a live tensor needs it.
"""

from __future__ import annotations

import ast
import weakref
from dataclasses import dataclass, field
from types import CodeType
from typing import TYPE_CHECKING, Any, NamedTuple

from ..source.sites import Site
from .arguments import by_name
from .kinds import Kind

if TYPE_CHECKING:
    import torch

    from .loss_series import LossSeries
    from .stats import TensorStats


@dataclass(eq=False, slots=True)
class Call:
    """Where an op was called from."""

    site: Site | None
    entry: CodeType | None  # the library function that the user called; None if the op itself
    caller: CodeType  # the function that called the op
    stand_in: Any = None  # code that calls a function as if from the caller's line
    depth: int = 0  # how many frames the site has


@dataclass(eq=False, slots=True)
class ModuleCall:
    """One call of a module."""

    module: weakref.ref[torch.nn.Module]
    kind: str  # the name of its class, for when it is gone
    training: bool | None = None  # its mode at the time, where that is known
    outer: ModuleCall | None = None  # the one that called it
    depth: int = 0  # how many of the user's frames led to it

    @property
    def outermost(self) -> ModuleCall:
        """The call of the whole model that this one ran inside."""
        return self.outer.outermost if self.outer else self

    def node(self, inside: Site | None) -> ast.AST | None:
        """The user's expression that led to this call, given the site of an op inside it."""
        frames = list(inside.stack()) if inside else []
        return frames[-self.depth].node if 0 < self.depth <= len(frames) else None


@dataclass(eq=False, slots=True)
class GradModeChange:
    """The moment that grad mode was turned off."""

    call: Call
    inference: bool


@dataclass(eq=False, slots=True)
class FunctionRecord:
    """Something that a custom `autograd.Function` did."""

    owner: weakref.ref[type]  # weak, since a class made in a function may close over tensors

    @property
    def function(self) -> type:
        """The Function's class, or a placeholder if that is gone."""
        return self.owner() or FunctionRecord


@dataclass(eq=False, slots=True)
class FunctionCall(FunctionRecord):
    """One call of a custom `autograd.Function`."""

    inputs: tuple[Value, ...]
    call: Call
    node: int  # the sequence number of its graph node
    index: int  # the tape's clock as it began


class AtCallSite:
    """Something that happened at a place in the user's code."""

    __slots__ = ()
    call: Call

    @property
    def site(self) -> Site | None:
        """The place in the user's code, with the calls that led there."""
        return self.call.site

    @property
    def node(self) -> ast.AST | None:
        """The user's expression that did it, or that called the library that did."""
        return self.call.site.node if self.call.site else None


@dataclass(eq=False, slots=True)
class Op(AtCallSite):
    """One call of a torch function."""

    name: str
    kind: Kind
    inputs: tuple[Value, ...]
    call: Call
    index: int  # the tape's clock when it ran
    within: ModuleCall | None = None  # the innermost module that was running
    parameters: tuple[str, ...] | None = None  # the names of its arguments; None for a built-in
    positional: tuple[Any, ...] = ()  # its arguments, as far as they are small
    keywords: tuple[tuple[str, Any], ...] = ()
    first_node: int = 0
    next_node: int = 0
    grad_enabled: bool = True
    switch: GradModeChange | None = None  # what had turned grad mode off
    function: FunctionCall | None = None  # the custom Function whose forward was running
    written: tuple[Value, ...] = ()  # inputs that it changed in place, as they were before
    backward: Backward | None = None  # for the results of `autograd.grad`
    forgotten: bool = False  # its inputs were dropped to save memory
    failed: bool = False  # it raised, so a `Value` that it seems to have made only stands for it

    @property
    def module(self) -> weakref.ref[torch.nn.Module] | None:
        """The innermost module that was running."""
        return self.within.module if self.within else None

    @property
    def arguments(self) -> dict[str, Any]:
        """Its small arguments by name, such as `dim`, `p`, `training` and `reduction`."""
        return by_name(self.name, self.parameters, self.positional, self.keywords)

    @property
    def numbers(self) -> tuple[Any, ...]:
        """Its plain number arguments."""
        given = (*self.positional, *(value for _, value in self.keywords))
        return tuple(thing for thing in given if type(thing) in (int, float, bool))

    @property
    def nodes(self) -> range:
        """The sequence numbers of the graph nodes that it made."""
        return range(self.first_node, self.next_node)

    @property
    def own_node(self) -> ast.AST | None:
        """The expression that is this very op, where the user called it."""
        return self.node if self.call.entry is None else None

    @property
    def direct_call(self) -> ast.Call | None:
        """The user's call of the op or of its layer, as opposed to a model that holds the layer."""
        layer = self.within if self.call.entry else None
        is_layer_called = layer and (not layer.outer or layer.outer.depth < layer.depth)
        is_direct = self.own_node or is_layer_called
        return self.node if is_direct and isinstance(self.node, ast.Call) else None


class Arguments(NamedTuple):
    """All the arguments of a call that has raised, with a `Value` in the place of each tensor."""

    positional: tuple[Any, ...]
    keywords: dict[str, Any]


@dataclass(eq=False, slots=True)
class EvalCall(AtCallSite):
    """A call of `module.eval()` or `module.train(False)`."""

    call: Call
    index: int
    module: weakref.ref[torch.nn.Module]


@dataclass(eq=False, slots=True)
class StateDictLoad(AtCallSite):
    """A call of `module.load_state_dict`."""

    call: Call
    index: int
    leaves: list[Leaf]  # the module's parameters
    matched: int  # how many keys were loaded
    is_own_state: bool  # it was given the module's own tensors
    was_trained: bool  # before the load
    missing: tuple[str, ...]
    unexpected: tuple[str, ...]
    nested: tuple[str, ...]  # the keys that hold a dict with some of the missing keys


@dataclass(eq=False, slots=True)
class Leaf:
    """What is known of a parameter, or any other leaf with `requires_grad`, over its whole life."""

    key: int  # the tensor's `id`
    is_parameter: bool
    made: Site | None
    switched: Op | None = None  # the latest change of `requires_grad`
    written: Op | None = None  # the latest write, an optimizer's aside
    reset: Op | None = None  # the latest write that took no account of its values: a load, an init
    reset_version: int = 0  # just after that
    filled: bool = False  # other tensors were written into it: a checkpoint, an average
    changed_unseen: bool = False  # by an optimizer, or while we were not recording
    cleared: Op | None = None  # the latest `.grad = None` or `.grad.zero_()`
    read: Op | None = None  # the latest read of `.grad`, clearing aside
    had_gradient: bool = False  # it has had a gradient that was not all zeros
    model_name: str | None = None  # as the user was last told it


@dataclass(eq=False, slots=True)
class Value:
    """A tensor at one moment. A write in place starts a new value, except on a leaf."""

    op: Op | None  # None where its making was not recorded
    key: int  # the tensor's `id`
    shape: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device
    requires_grad: bool
    tracked: bool  # a gradient can pass: a view taken under `no_grad` only claims so
    version: int
    storage: int  # equal for tensors that share memory, while one of them lives
    leaf: Leaf | None = None
    first_use: Call | None = None  # for a value with no op
    bounds: Any = None  # its least and greatest element, where values were measured
    stats: TensorStats | None = None  # taken in checked steps; see record/stats_taker.py

    @property
    def is_discrete(self) -> bool:
        """Whether it holds integers or booleans, which cannot have a gradient."""
        return not (self.dtype.is_floating_point or self.dtype.is_complex)

    @property
    def site(self) -> Site | None:
        """Where it was made."""
        return self.op.site if self.op else None

    @property
    def node(self) -> ast.AST | None:
        """The user's expression that made it."""
        return self.op.node if self.op else None


@dataclass(eq=False, slots=True)
class FunctionBackward(FunctionRecord):
    """One run of a custom Function's `backward`."""

    upstream: tuple[Value, ...]
    results: tuple[Value, ...]
    ops: list[Op]
    upstream_is_one: bool
    node: int  # the sequence number of its graph node


@dataclass(eq=False, slots=True)
class Singularity:
    """An op that was given input outside its domain, as found in the live graph."""

    name: str
    depth: int  # how many graph nodes before the loss's own it was made
    bounds: tuple[float, float] | None  # of that input


@dataclass(eq=False, slots=True)
class Backward(AtCallSite):
    """A call of `backward` or `autograd.grad`. With no `roots`, it was not recorded."""

    call: Call
    index: int
    number: int  # counted from 1 within the cell
    accumulates: bool  # False for `autograd.grad`
    retains_graph: bool
    creates_graph: bool
    roots: tuple[Value, ...] = ()
    inputs: tuple[Value, ...] = ()
    functions: list[FunctionBackward] = field(default_factory=list)
    nested: list[Backward] = field(default_factory=list)  # the passes that those have started
    loss: float | None = None  # None if it was not read
    finite: bool = True  # False if the loss was seen to be NaN or infinite
    series: LossSeries | None = None  # of all the passes from its line in this cell
    singularity: Singularity | None = None  # if not, the first op to blame
    bad_node: int | None = None  # the first node that gave a non-finite gradient
    all_nodes_seen: bool = False  # the gradient of each node was checked
    has_stepped: bool = False  # a hook stepped an optimizer while it ran
    next_node: int = 0  # the sequence number of the next graph node, as it began


@dataclass(eq=False, slots=True)
class OptimizerRecord:
    """What is known of an optimizer, which it does not keep alive."""

    optimizer: weakref.ref[torch.optim.Optimizer]
    made: Site | None
    index: int
    steps: int = 0
    scheduled: Call | None = None  # where a scheduler last set `lr`, or was built
    stepped_at: int = 0  # the tape's clock at its latest step that was noted
    returned_at: int = 0  # likewise, for the latest such step that ran to its end
    parameter_hash: int = 0  # of the ids of its parameters, at its first step
    loses_state: bool = False  # it keeps momentum or the like, and began with none

    @property
    def node(self) -> ast.AST | None:
        """The user's expression that built the optimizer."""
        return self.made.node if self.made else None

    def learning_rates(self) -> tuple[float | None, ...]:
        """The learning rate of each parameter group now; None for one that is a tensor."""
        rates = (group.get("lr") for group in getattr(self.optimizer(), "param_groups", []))
        return tuple(rate if isinstance(rate, (int, float)) else None for rate in rates)

    def parameters(self) -> list[torch.Tensor]:
        """The tensors in all its parameter groups."""
        groups = getattr(self.optimizer(), "param_groups", [])
        return [parameter for group in groups for parameter in group["params"]]


@dataclass(eq=False, slots=True)
class DDPRecord:
    """The wrapping of a model in DistributedDataParallel."""

    made: Site | None
    is_made_by_user: bool  # and not by a library that the user called
    parameter_ids: frozenset[int]  # the ids of the parameters that it took, and keeps alive


@dataclass(eq=False, slots=True)
class Step(AtCallSite):
    """A call of `optimizer.step`."""

    call: Call
    index: int
    optimizer: OptimizerRecord
    number: int  # of its optimizer's steps, from 1
    passes: int  # how many backward passes the cell had run
    learning_rates: tuple[float | None, ...]  # of each group; None where reading it means a wait
