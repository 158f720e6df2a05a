"""How much time recording may take.

Work is charged at fixed prices rather than timed: the clock is slow to read, and a busy machine
must not change what gets recorded in a short cell.
"""

from __future__ import annotations

import time

OP_SECONDS = 16e-6  # to record one op
LAYER_SECONDS = 35e-6  # and more in a layer, whose work pushes our code out of the cache
INFERENCE_SECONDS = 40e-6  # and more in inference mode, where asking for a version raises
QUERY_SECONDS = 2e-6  # to let a question such as `.shape` pass
VALUE_SECONDS = 3e-6  # for each tensor of an op that takes or gives a list of them
PASS_SECONDS = 350e-6  # to record a backward pass and the step that follows
CHECK_SECONDS = 300e-6  # to put them before the checks
WALK_SECONDS = 4e-6  # for the checks to pass over one value
LOOK_SECONDS = 20e-6  # to find the bounds of a small tensor
ELEMENT_SECONDS = 5e-10  # and for each of its elements


class Budget:
    """An allowance at the start of a cell, then a share of the time that passes."""

    def __init__(self, allowance: float, share: float, looking: float) -> None:
        self.balance = allowance
        self.looking = looking  # what is left for looking at values, which NaN tracing needs
        self.layer_ops = 0  # since the last backward pass
        self._allowance = allowance
        self._looking_allowance = looking
        self._share = share
        self._paid_until = time.perf_counter()

    @property
    def is_running_low(self) -> bool:
        return self.balance < self._allowance * 0.75

    def grant(self) -> None:
        """Something new is happening, so it gets some time whatever came before."""
        self.balance = max(self.balance, self._allowance / 2)
        self.looking = max(self.looking, self._looking_allowance / 2)

    def save_half(self) -> None:
        """The checks have seen enough. More steps of the same loop seldom show anything new."""
        self.balance = min(self.balance, self.balance / 2)

    def charge_walk(self, values: int) -> None:
        self.balance -= values * WALK_SECONDS

    def charge_layers(self, *, is_checked: bool) -> None:
        """A step that the checks look at is let off, or a large model would get too few of them."""
        self.balance -= 0 if is_checked else self.layer_ops * LAYER_SECONDS
        self.layer_ops = 0

    def affords_op(self, *, builds_graph: bool) -> bool:
        """A step that has begun may run into debt. Without a graph, it may be no step at all."""
        return self.balance >= -self._allowance * (3 if builds_graph else 0.25)

    def affords_step(self, *, awake: bool) -> bool:
        """Once asleep, save up for a run of steps: one step alone shows little."""
        now = time.perf_counter()
        self.balance += self._share * (now - self._paid_until)
        self._paid_until = now
        return self.balance > 0 if awake else self.balance >= self._allowance / 10
