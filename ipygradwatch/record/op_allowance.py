"""Decide which ops of a recorded step are recorded, and which values are read.

Between two backward passes there may be a data loader, an RL rollout or a whole validation. Each
is a loop, and what follows it comes from other lines. So an op from a place that this step has not
reached before is always recorded, and starts a new allowance for the ops that repeat after it.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from .policy import Policy

_MAX_PLACES = 30_000  # in one step
_MAX_SKIP_FACTOR = 64
_TENSORS_PER_OP = 4
_MIN_READ_COST = 2**15  # reading a tiny tensor takes as long as reading so many elements


class OpAllowance:
    """Counts how many more ops may be recorded, and elements read, in this step."""

    def __init__(self, policy: Policy, graph_is_growing: Callable[[int], bool]) -> None:
        self.in_step = 0  # ops recorded since the latest pass, less those that repeat on data
        self.parameter_ops = 0  # in the whole cell
        self.reads_values = False
        self._policy = policy
        self._graph_is_growing = graph_is_growing
        self._places: set[int] = set()  # hashes, which keep no record alive
        self._skip_factor = 1
        self._is_in_loader = False
        self._was_cut_short = False
        self._value_read_ops = 0  # how many more ops may have their values read
        self._elements = 0.0  # how many more may be read in this step
        self.reset_limits()
        self.begin_loop()

    def begin_step(self) -> None:
        """Renew the allowance after a backward pass."""
        self._value_read_ops -= self.in_step
        self.reads_values &= self._value_read_ops > 0 or self._policy.trace_nan == "always"
        self._elements = self._elements_per_step
        self.in_step = 0
        self._places.clear()
        self._data_ops = self._policy.later_data_ops
        self.begin_loop()

    def begin_loop(self) -> None:
        """Renew the allowance for repeated ops, since any loop before this point has ended."""
        policy = self._policy
        self._loop_size = self._loop_left = policy.loop_ops
        self._data_left = policy.later_data_ops if self._is_in_loader else self._data_ops
        self._skipped = 0
        if self._was_cut_short:  # the loop before may have used up the reads, too
            self._was_cut_short, self._elements = False, self._elements_per_step

    def set_in_loader(self, is_in_loader: bool) -> None:
        """Say whether a Dataset is being read. Its end is certain to be noticed."""
        self._is_in_loader = is_in_loader
        self.begin_loop()

    def take(self, place: int, *, uses_parameter: bool) -> bool:
        """Return whether an op may be recorded, and count it if so."""
        self.parameter_ops += uses_parameter
        if place not in self._places and len(self._places) < _MAX_PLACES:
            self._places.add(place)
            self.in_step += 1
            self.begin_loop()
            return True
        if self._policy.records_all:
            self.in_step += uses_parameter
            return True
        if uses_parameter:
            self._data_left = self._data_ops
        if self._loop_left <= 0 and self._loop_size < self._policy.graph_ops:
            self._extend_growing_graph()
        if self._loop_left <= 0 or self._data_left <= 0:
            self._was_cut_short = True
            return False
        self.in_step += uses_parameter
        self._skipped = 0
        self._data_left -= not uses_parameter
        self._loop_left -= 1
        return True

    def count_list(self, tensors: int) -> None:
        """Count an op that takes or gives a list as several, since each tensor needs a record."""
        self._loop_left -= tensors // _TENSORS_PER_OP

    def count_nodes(self, nodes: int) -> None:
        """Count an op that has built many graph nodes, such as attention, as so many ops."""
        self.in_step += nodes - 1

    def _extend_growing_graph(self) -> None:
        """Double the loop's allowance if its ops keep adding to one live graph."""
        if self._graph_is_growing(self._loop_size):
            self._loop_left = min(self._loop_size, self._policy.graph_ops - self._loop_size)
            self._loop_size += self._loop_left
        else:
            self._loop_size = self._policy.graph_ops  # do not ask again in this loop

    def may_skip(self, calls: int) -> bool:
        """Count calls that are not recorded, and return whether to go on watching them."""
        policy = self._policy
        self._skipped += calls
        if self._is_in_loader and self._was_cut_short:
            return False
        limit = policy.skipped_data_calls if self._loop_left > 0 else policy.skipped_model_calls
        return policy.records_all or self._skipped < limit * self._skip_factor

    def skip_longer(self) -> None:
        """Watch long loops for longer, since a step has slipped by after one."""
        self._skip_factor = min(8 * self._skip_factor, _MAX_SKIP_FACTOR)

    def reset_limits(self) -> None:
        """Treat this step like a cell's first: read its values, and record more of its data."""
        self._data_ops = self._policy.data_ops
        self.reads_values = self._policy.trace_nan != "never"
        self._value_read_ops = self._policy.value_read_ops
        self._elements = self._elements_per_step

    def stop_reading(self) -> None:
        """Read no more values, until the limits are reset."""
        self.reads_values = False

    def may_read(self, elements: float) -> bool:
        """Return whether so many more elements may be read, and count them if so."""
        elements = max(elements, _MIN_READ_COST)
        if elements > self._elements:
            return False
        self._elements -= elements
        return True

    @property
    def small_reads_left(self) -> float:
        """How many more tiny tensors may be read in this step."""
        return self._elements / _MIN_READ_COST if self.reads_values else 0

    @property
    def _elements_per_step(self) -> float:
        return math.inf if self._policy.trace_nan == "always" else self._policy.value_read_elements
