"""Write the tape: keep each live tensor's `Value` up to date as ops run.

Recording has gaps, and torch changes tensors where no mode can see. So a tensor is checked
against its value each time it is used, and what cannot be explained is left unknown.
Callers hold `torch_internals.unobserved()`.
"""

from __future__ import annotations

import copy
import weakref
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from .._util.bounded import trim
from ..source.sites import Site
from ..tape.arguments import NOT_KEPT
from ..tape.kinds import Kind, plain_name
from ..tape.records import Call, FunctionCall, Leaf, Op, Value
from ..tape.tape import FEW_INPUTS, MAX_OPERANDS, Tape
from . import torch_internals
from .call_sites import CallSites
from .custom_functions import RunningFunction
from .live.measure import bounds_if_allowed
from .live.saved_tensors import SavedTensors
from .operands import LONG_LIST, SMALL, keep_small, tensors_in
from .sampler import Sampler
from .stats_taker import MAX_ELEMENTS, StatsTaker
from .torch_internals import next_node_number
from .transforms import Transforms

_MAX_FUNCTIONS = 2048
_MAX_SAMPLED = 4
_MAX_SITES = 2000
_MAX_ALIAS_STEPS = 4
_MAX_SHAPES = 4096
_UPDATES = ("add", "sub", "mul", "div", "addcmul", "addcdiv", "lerp", "clamp", "_foreach_add")
_CPU = torch.device("cpu")
_COMPUTE = Kind.COMPUTE  # looking up an enum's member is slow


class TapeWriter:
    """Writes `Op` and `Value` records for the recorder and the hooks."""

    def __init__(self, tape: Tape, call_sites: CallSites, sampler: Sampler) -> None:
        self.tape = tape
        self.sampler = sampler
        self.saved = SavedTensors()
        self.stats = StatsTaker()
        self.transforms = Transforms(tape, call_sites, self.value)
        self._call_sites = call_sites
        self._functions: dict[int, FunctionCall] = {}
        self._shapes: dict[torch.Size, torch.Size] = {}  # shared, to spare the garbage collector

    def value(self, tensor: Tensor, use: Call | None = None) -> Value:
        """Return the record of a tensor as it is now. `use` is the call that is using it."""
        entry = self.tape.entries.get(id(tensor))
        if entry is None or entry() is not tensor:
            return self._new_value(tensor, use)
        known = entry.value
        if known.requires_grad is tensor.requires_grad:
            if known.version == (version := torch_internals.version(tensor)):
                return known
            if known.leaf and torch_internals.is_leaf(tensor):  # as a parameter is after a step
                known.leaf.changed_unseen, known.version, known.bounds = True, version, None
                return known
        return self._changed_unseen(tensor, known, use)

    def values(self, things: Iterable[Any]) -> tuple[Value, ...]:
        """Return the records of all the tensors in `things`."""
        return tuple(map(self.value, tensors_in(things, [])))

    def take_stats(self, things: Iterable[Any]) -> None:
        """Take the statistics of the first few tensors in `things`."""
        for tensor in tensors_in(things, [])[:_MAX_SAMPLED]:
            self.stats.take(tensor, self.value(tensor), MAX_ELEMENTS)

    def begin(
        self,
        op: Op,
        args: Iterable[Any],
        kwargs: dict[str, Any],
        running_function: RunningFunction | None,
    ) -> list[Tensor]:
        """Record the arguments of an op that is about to run, and return its input tensors."""
        inputs: list[Tensor] = []
        for thing in args:
            kind = type(thing)
            if kind is Tensor or kind is Parameter:
                inputs.append(thing)
                op.positional += (NOT_KEPT,)
            else:
                op.positional += (thing if kind in SMALL else keep_small(thing, inputs),)
        if kwargs:
            op.keywords = tuple(
                [(name, keep_small(thing, inputs)) for name, thing in kwargs.items()]
            )
        if len(inputs) > FEW_INPUTS:
            op.forgotten = len(inputs) > MAX_OPERANDS
            op.inputs = tuple([self.value(tensor, op.call) for tensor in self._limit(inputs)])
        else:
            for tensor in inputs:
                op.inputs += (self.value(tensor, op.call),)
        if running_function is not None:
            op.function = self._function_call(running_function)
        tape = self.tape
        op.index = tape.clock = tape.clock + 1  # after any op that looking up the inputs has added
        op.first_node = next_node_number()
        return inputs

    def finish(self, op: Op, inputs: list[Tensor], result: Any) -> None:
        """Record what an op did, now that it has run."""
        op.next_node = next_node_number()
        if op.next_node > op.first_node + 1:
            self.sampler.ops.count_nodes(op.next_node - op.first_node)
        if op.kind is _COMPUTE:
            self._compute(op, inputs, result)
            if self.sampler.takes_stats and type(result) is Tensor:
                self.stats.after_op(op, result, self.tape.known(result))
        elif op.kind in (Kind.NUMBER, Kind.ARRAY):
            if op.site is not None:
                self._escape(op, op.site)
        elif op.kind is Kind.SET_REQUIRES_GRAD:
            self._set_requires_grad(op, inputs[0])
        elif op.kind is Kind.GET_GRAD:
            self._read_grad(op, result)
        elif op.kind is Kind.SET_GRAD:
            if (leaf := op.inputs[0].leaf) and len(inputs) == 1:
                leaf.cleared = op
        elif op.kind is Kind.SET_DATA:
            self._write(op, inputs[0], op.inputs[0])
        else:
            self._compute(op, inputs, result)

    def made(self, op: Op | None, tensor: Tensor, leaf: Leaf | None = None) -> Value:
        """Give a tensor a new `Value`, made by `op`, or of unknown origin if that is None."""
        tracked = requires_grad = tensor.requires_grad
        is_plain = type(tensor) is Tensor
        is_parameter = not is_plain and isinstance(tensor, Parameter)
        if leaf is None and (requires_grad or is_parameter) and torch_internals.is_leaf(tensor):
            if op and not op.grad_enabled and op.kind is _COMPUTE and op.inputs:
                tracked = False  # a view taken with grad mode off
            else:
                leaf = Leaf(id(tensor), is_parameter, op.site if op else None)
        shape = torch.Size() if tensor.is_nested else tensor.size()  # a lazy one's `shape` raises
        if len(self._shapes) > _MAX_SHAPES:
            self._shapes.clear()
        try:  # noqa: SIM105, as `suppress` is slow
            shape = self._shapes.setdefault(shape, shape)
        except TypeError:
            pass  # while `export` traces, sizes are symbols, which cannot be hashed
        value = Value(
            op,
            id(tensor),
            shape,
            tensor.dtype,
            _CPU if tensor.is_cpu else tensor.device,
            requires_grad,
            tracked,
            torch_internals.version(tensor),
            torch_internals.storage(tensor),
            leaf,
        )
        if self.sampler.ops.reads_values and not is_parameter:
            value.bounds = bounds_if_allowed(tensor, self.sampler.ops)
        return self.tape.bind(tensor, value)

    def stand_in(self, tensor: Tensor, parameter: Tensor) -> None:
        """Record each use of a tensor as a use of this parameter."""
        own = self.value(parameter)
        # A view of a flat parameter asks for gradients even where its own parameter is frozen.
        self.made(own.op, tensor, own.leaf).tracked &= own.tracked

    def _limit(self, tensors: list[Tensor]) -> list[Tensor]:
        """Cut a long list of operands short, in place, and charge it to the allowance."""
        del tensors[MAX_OPERANDS:]
        self.sampler.ops.count_list(len(tensors))
        return tensors

    def _function_call(self, running_function: RunningFunction) -> FunctionCall:
        """Return the one record that all ops inside this custom Function's call share."""
        function, node = running_function.function, next_node_number() - 1
        known = self._functions.get(node)
        if known is None or known.function is not function:
            call = self._call_sites.locate(running_function.caller).call
            inputs = tuple(self.value(t, call) for t in tensors_in(running_function.arguments, []))
            trim(self._functions, _MAX_FUNCTIONS)
            known = FunctionCall(weakref.ref(function), inputs, call, node, self.tape.clock)
            self._functions[node] = known
            if self.sampler.takes_stats and self.stats.wants_function(call):
                self.take_stats(running_function.arguments)
        return known

    def _escape(self, op: Op, site: Site) -> None:
        """Record an op that takes values out of torch, such as `.item()` or `.numpy()`."""
        previous = self.tape.escapes.get(site)
        if previous and self.tape.ops[-1] is previous and len(previous.inputs) < LONG_LIST:
            previous.inputs += op.inputs  # `torch.Tensor([a, b])` converts one element at a time
        else:
            trim(self.tape.escapes, _MAX_SITES)
            self.tape.escapes[site] = self.tape.add(op)

    def _compute(self, op: Op, inputs: list[Tensor], result: Any) -> None:
        """Record an ordinary op: the inputs that it changed in place, and its new outputs."""
        outputs = [result] if type(result) is Tensor else self._limit(tensors_in((result,), []))
        for tensor, before in zip(inputs, op.inputs, strict=True):
            changed = before.version != torch_internals.version(tensor)
            if changed and self.tape.known(tensor) is before:
                if op.written and before.storage == op.written[0].storage:
                    continue  # another view of what was written, which the op only read
                self._write(op, tensor, before)
        for tensor in outputs:
            known = self.tape.known(tensor)
            if known is None or (op.name == "detach_" and known.tracked):
                self.made(op, tensor)
        if outputs or op.written:
            self._add(op)

    def _add(self, op: Op) -> Op:
        if op.call.site is not None:
            op.call.site.makes_tensors = True
        return self.tape.add(op)

    def _write(self, op: Op, tensor: Tensor, before: Value) -> None:
        """Record that `op` has changed `tensor` in place. `before` is its record until then."""
        op.written += (before,)
        owner = _owner(before)
        if owner.op and owner.op.kind is Kind.GET_GRAD and owner.op.inputs and op.name == "zero_":
            if leaf := owner.op.inputs[0].leaf:
                leaf.cleared = op
        elif owner.leaf:
            owner.leaf.written = op
            moved = op.kind is Kind.SET_DATA and op.call.entry is not None  # `module.to(...)`
            if _overwrites(op, owner.leaf):
                owner.leaf.reset, owner.leaf.reset_version = op, torch_internals.version(tensor)
            owner.leaf.filled |= len(op.inputs) > 1 and not moved
        if op.kind is Kind.SET_DATA:
            self.made(before.op if before.leaf else self.tape.add(op), tensor, before.leaf)
        elif before.leaf and torch_internals.is_leaf(tensor):
            before.version, before.bounds = torch_internals.version(tensor), None
        else:
            self.tape.writes[before.storage] = self.made(op, tensor)

    def _set_requires_grad(self, op: Op, tensor: Tensor) -> None:
        before = op.inputs[0]
        if before.requires_grad is tensor.requires_grad:
            return
        if before.leaf is None:
            self.made(self._add(op), tensor)
        else:
            before.leaf.switched = op
            self._with_new_requires_grad(tensor, before)

    def _with_new_requires_grad(self, tensor: Tensor, before: Value) -> Value:
        # A copy, since the ops that have used the leaf must go on showing it as it was.
        value = copy.copy(before)
        value.requires_grad = value.tracked = tensor.requires_grad
        return self.tape.bind(tensor, value)

    def _read_grad(self, op: Op, gradient: Tensor | None) -> None:
        """Record a read of `.grad`, and give a gradient that is new to us a record."""
        leaf = op.inputs[0].leaf
        if leaf and op.call.caller.co_name != "zero_grad":
            leaf.read = op
        if gradient is None:
            if op.site is not None and op.call.entry is None:
                trim(self.tape.none_grad_reads, _MAX_SITES)
                self.tape.none_grad_reads[op.site] = op
            return
        known = self.tape.known(gradient)
        if not known or known.version != torch_internals.version(gradient):
            op.backward = self.tape.last_backward
            self.made(self.tape.add(op), gradient)

    def _new_value(self, tensor: Tensor, use: Call | None) -> Value:
        """Make the record of a tensor that no recorded op has made."""
        if op := self._function_op(tensor):
            value = self._function_result(op, tensor)
            value.first_use = use
            return value
        op = self.transforms.op_of(tensor)
        if use and tensor.requires_grad and (base := torch_internals.base(tensor)) is not None:
            with torch_internals.unobserved():  # the base of a plain tensor may be of a subclass
                op = self._alias(self.value(base, use), call=use)
        value = self.made(op, tensor)
        value.first_use = use
        return value

    def _changed_unseen(self, tensor: Tensor, known: Value, use: Call | None) -> Value:
        """Make a new record for a tensor that no longer matches `known`, its last one."""
        if (leaf := known.leaf) and torch_internals.is_leaf(tensor):
            leaf.switched = None
            self._with_new_requires_grad(tensor, known)
            return self.value(tensor, use)
        if not known.requires_grad and (op := self._function_op(tensor)):
            return self._function_result(op, tensor)
        written = self.tape.writes.get(known.storage)
        if written and written.op and known.op and written.op.index <= known.op.index:
            written = None  # it may be to a freed tensor that had the same address
        if written and written.op and written.version == torch_internals.version(tensor):
            shares_history = written.tracked and tensor.requires_grad
            sources = (known, written) if shares_history or not written.tracked else (known,)
            return self.made(self._alias(*sources, call=written.op.call), tensor)
        value = self.made(None, tensor)
        value.first_use = use
        return value

    def _alias(self, *inputs: Value, call: Call) -> Op:
        return self.tape.add(Op("view", Kind.ALIAS, inputs, call, self.tape.tick()))

    def _function_result(self, op: Op, tensor: Tensor) -> Value:
        """Record a custom Function's result, with statistics if its input has them."""
        value = self.made(op, tensor)
        if op.inputs and op.inputs[0].stats:
            self.stats.take(tensor, value, MAX_ELEMENTS)
        return value

    def _function_op(self, tensor: Tensor) -> Op | None:
        """Record the custom Function call that made this tensor, if one did.

        No mode sees `Function.apply`, so it is recorded when its result is first used.
        """
        if not (self._functions and tensor.requires_grad and (node := tensor.grad_fn)):
            return None
        call = self._functions.get(torch_internals.node_number(node))
        if call is None or torch_internals.function_of(node) is not call.function:
            return None
        name, inputs = call.function.__name__, call.inputs
        if name == torch_internals.CHECKPOINT_FUNCTION:
            # A checkpoint also trains the parameters that its function closed over.
            inside = (op for op in self.tape.ops_after(call.index) if op.function is call)
            inputs += tuple({v: None for op in inside for v in op.inputs if v.leaf and v.tracked})
        op = Op(name, Kind.FUNCTION, inputs, call.call, self.tape.tick())
        op.function, op.first_node, op.next_node = call, call.node, call.node + 1
        return self.tape.add(op)


def _overwrites(write: Op, leaf: Leaf) -> bool:
    """Whether a write owes nothing to the values that the leaf had."""
    if plain_name(write.name) in _UPDATES:
        return False
    near = write.inputs[1:]
    for _ in range(_MAX_ALIAS_STEPS):
        if any(value.leaf is leaf for value in near):
            return False
        near = tuple(
            source for v in near[:FEW_INPUTS] if v.op and not v.leaf for source in v.op.inputs
        )
    return True


def _owner(value: Value) -> Value:
    """What a view, `.data` or `.detach()` was taken of."""
    for _ in range(_MAX_ALIAS_STEPS):
        source = value.op.inputs[0] if value.op and value.op.inputs else None
        if value.leaf or source is None or source.storage != value.storage:
            break
        value = source
    return value
