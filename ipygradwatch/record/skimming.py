"""Let most passes of a tight loop go by while the recorder sleeps.

Even the hooks' notes cost a tenth of a small step, as torch's own work pushes our code out
of the processor's cache. So they are taken a few times a second, and the passes in between
are only counted. A pass from another place, or one whose loss is not finite, is never let by.
"""

from __future__ import annotations

import time
from cmath import isfinite
from types import FrameType
from typing import Any

from torch import Tensor

from .private import are_ops_watched, unobserved

_SECONDS_BETWEEN_NOTES = 0.25
_MOST_IN_A_ROW = 128
_MOST_PLACES = 16


class Skimmer:
    __slots__ = ("_allowed", "_noted_at", "_places", "is_skimming", "passes", "steps")

    def __init__(self) -> None:
        self.is_skimming = False  # the latest pass was let by, so its step is too
        self.passes = self.steps = 0  # let by since the last notes
        self._allowed = 0
        self._noted_at = 0.0
        self._places: set[int] = set()

    def lets_by(self, frame: FrameType, outputs: Any) -> bool:
        if self.passes >= self._allowed or not outputs or _place(frame) not in self._places:
            return False
        # Without this look the first bad step could not be named. `can_look` would cost as much.
        if type(loss := outputs[0]) is Tensor and not are_ops_watched():
            try:
                with unobserved():
                    if loss.is_cpu and not loss.ndim and not isfinite(loss.item()):
                        return False
            except RuntimeError:
                pass  # a wrapper with no number of its own
        self.passes += 1
        self.is_skimming = True
        return True

    def plan(self, frame: FrameType) -> None:
        """Notes are being taken of this pass. Decide how many may go by after it."""
        now = time.perf_counter()
        pace = (self.passes + 1) / max(now - self._noted_at, 1e-9)
        self._allowed = min(int(pace * _SECONDS_BETWEEN_NOTES), _MOST_IN_A_ROW)
        self._noted_at = now
        if len(self._places) > _MOST_PLACES:
            self._places.clear()
        self._places.add(_place(frame))

    def stop(self) -> None:
        self._allowed = 0

    def take_count(self) -> tuple[int, int]:
        counted, self.passes, self.steps = (self.passes, self.steps), 0, 0
        self.is_skimming = False
        return counted


def _place(frame: FrameType) -> int:
    """Where `Tensor.backward` was called, roughly: it is only to tell one place from the next."""
    caller = frame.f_back
    return (caller.f_back or caller).f_lasti if caller else 0
