"""What a diagram should show: the part of the tape behind some roots, with a few places marked."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import Literal

from .records import Backward, Leaf, Op, Step, Value

Property = Literal["shape", "dtype", "device"]


class Role(Enum):
    """Why a place in the diagram is marked."""

    CUT = "cut"  # history is dropped here
    FROZEN = "frozen"  # a leaf that asks for no gradient
    SAVED = "saved"
    OVERWRITTEN = "overwritten"
    NEEDED = "needed"
    FREED = "freed"  # an earlier backward has used this part up
    NAN = "nan"  # where the first NaN or infinity is born
    NOT_IN_OPTIMIZER = "unheld"  # a leaf that gets gradients and that no optimizer holds
    FAILED = "failed"  # the op that raised, in the forward pass
    FAULT = "fault"  # any other place that is to blame


@dataclass(frozen=True)
class Mark:
    """A marked place in the diagram. It need not be in the roots' history: a write, say."""

    subject: Op | Value | Leaf | Step | Backward
    role: Role
    label: str = ""  # the user's own spelling, where it beats the op's name: "torch.tensor"
    about: Value | None = None  # the value that a write, step, backward or failed op acted on
    note: str = ""  # a few words for its box: "needs 128 features"


@dataclass
class Scene:
    """The tensors whose history a diagram shows, and the places to mark in it."""

    roots: list[Value]
    marks: list[Mark] = field(default_factory=list)
    # Values that left torch and came back: for an op, or a value with no op, the ops they left by.
    detours: dict[Op | Value, list[Op]] = field(default_factory=dict)
    # Draw how the shape, dtype or device changes from the inputs on. None draws the gradient.
    shows: Property | None = None
