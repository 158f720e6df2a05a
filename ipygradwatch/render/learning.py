"""The verdict on training as text, and as the parts that its HTML panel lays out."""

from __future__ import annotations

import base64
import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from ..report import LayerRow, Learning, LossCurve
from ..wording import tr
from . import columns
from .words import PanelText, number

MAX_ROWS = 14
NOT_MEASURED = "–"
HEADINGS = ("Layer", "Gradient", "Update", "Dead units")
COLOURS = {
    "Learning": "green",
    "Partly learning": "amber",
    "Not learning": "red",
    "Diverging": "red",
    "Cannot tell": "grey",
}
_BARS = "▁▂▃▄▅▆▇█"
_SPARKLINE_LENGTH = 32
_LOG_SCALE_RATIO = 100  # of the highest loss to the lowest
_BAR_DECADES = 6
_NAME_PARTS = re.compile(r"(?=[.\[])")


def headline(learning: Learning) -> str:
    """The first line, which begins with the verdict."""
    return f"{learning.verdict}: {learning.summary}"


def legend(learning: Learning) -> str:
    """Say what the table's numbers are, and how much was watched."""
    totals = tr(
        "Backward passes: {passes}. Optimizer steps: {steps}.",
        passes=learning.passes,
        steps=learning.steps,
    )
    if not learning.layers:
        return totals
    meaning = tr(
        "Gradient: its latest norm. Update: how much one step changes the layer, as a share of its "
        "size. Dead units: kept at 0 by a ReLU in the checked steps. A dash: not measured."
    )
    when = tr("Updates were last measured at step {step}.", step=learning.measured_step)
    return " ".join([meaning, when, totals] if learning.measured_step else [meaning, totals])


def cells(row: LayerRow) -> tuple[str, str, str]:
    """A row's gradient, update and dead units, as they are shown."""
    return (
        NOT_MEASURED if row.gradient is None else f"{row.gradient:.2g}",
        NOT_MEASURED if row.update is None else f"{row.update:.2g}",
        NOT_MEASURED if row.dead_units is None else f"{row.dead_units:.0%}",
    )


def bar_lengths(row: LayerRow, rows: Sequence[LayerRow]) -> tuple[float, float, float]:
    """The bar under each cell, from 0 to 1. Sizes are on a log scale, up to the largest row's."""

    def length(size: float | None, largest: float) -> float:
        return max(0.03, 1 + math.log10(size / largest) / _BAR_DECADES) if size else 0

    return (
        length(row.gradient, max(other.gradient or 0 for other in rows)),
        length(row.update, max(1, *(other.update or 0 for other in rows))),
        row.dead_units or 0,
    )


def shortened(rows: Sequence[LayerRow]) -> list[LayerRow]:
    """Join layers into their modules, and then neighbours, until the table is short.

    A stuck layer is never joined with one that is not.
    """
    groups = [(row.name, [row]) for row in rows]
    depth = max((len(_NAME_PARTS.split(row.name)) for row in rows), default=0)
    while len(groups) > MAX_ROWS and (depth := depth - 1) > 1:
        by_module: dict[tuple[str, bool], list[LayerRow]] = {}
        for row in rows:
            module = "".join(_NAME_PARTS.split(row.name)[:depth])
            by_module.setdefault((module, row.state == "stuck"), []).append(row)
        if len(by_module) < MAX_ROWS // 3:
            break
        groups = [(module, some) for (module, _), some in by_module.items()]
    size = math.ceil(len(groups) / MAX_ROWS)
    if size > 1:
        groups.sort(key=lambda group: group[1][0].state != "stuck")
    result = []
    for _, alike in itertools.groupby(groups, key=lambda group: group[1][0].state == "stuck"):
        run = list(alike)
        for chunk in (run[start : start + size] for start in range(0, len(run), size)):
            name = chunk[0][0] if len(chunk) == 1 else f"{chunk[0][0]} … {chunk[-1][0]}"
            result.append(_joined(name, [row for _, some in chunk for row in some]))
    return result


def _joined(name: str, rows: list[LayerRow]) -> LayerRow:
    if len(rows) == 1:
        return rows[0]
    gradients = [row.gradient for row in rows if row.gradient is not None]
    reasons = {row.reason for row in rows}
    return LayerRow(
        tr("{name} ({count} layers)", name=name, count=len(rows)),
        "updated" if any(row.state == "updated" for row in rows) else rows[0].state,
        rows[0].reason if len(reasons) == 1 else "",
        math.hypot(*gradients) if gradients else None,
        max((row.update for row in rows if row.update is not None), default=None),
        max((row.dead_units for row in rows if row.dead_units is not None), default=None),
    )


@dataclass(frozen=True)
class Plot:
    """A loss curve, scaled to a box."""

    curve: LossCurve
    low: float
    high: float

    @classmethod
    def of(cls, curve: LossCurve) -> Plot | None:
        """Return None if there are too few finite losses to draw."""
        losses = [loss for loss in curve.points if loss is not None]
        if len(losses) < 2:
            return None
        levels = [*losses, curve.baseline] if curve.baseline is not None else losses
        low, high = min(levels), max(levels)
        # Stretched to fill the box, a change in the fourth digit would look like progress.
        margin = max(0.0, 0.1 * max(abs(low), abs(high)) - (high - low)) / 2
        return cls(curve, low - margin, high + margin)

    @property
    def is_log(self) -> bool:
        return self.high > _LOG_SCALE_RATIO * self.low > 0

    def height(self, loss: float) -> float:
        """Return where a loss lies, from 0 at the bottom to 1 at the top."""
        if self.is_log:
            return (math.log(loss) - math.log(self.low)) / (
                math.log(self.high) - math.log(self.low)
            )
        return (loss - self.low) / (self.high - self.low) if self.high > self.low else 0.5

    @property
    def sparkline(self) -> str:
        """The curve as one line of text. An x stands for NaN or infinity."""
        points, bars = self.curve.points, ""
        size = math.ceil(len(points) / _SPARKLINE_LENGTH)
        for start in range(0, len(points), size):
            heights = [self.height(p) for p in points[start : start + size] if p is not None]
            bars += _BARS[round(fmean(heights) * (len(_BARS) - 1))] if heights else "x"
        return bars

    @property
    def image_url(self) -> str:
        """The lines alone, as an SVG that may be stretched. Its colours suit light and dark."""
        step, path, shapes, pen = 100 / (len(self.curve.points) - 1), "", "", "M"
        for index, loss in enumerate(self.curve.points):
            if loss is None:
                shapes += f"M{(index - 0.5) * step:.2f} 0h{step:.2f}v100h-{step:.2f}z"
            else:
                path += f"{pen}{index * step:.2f} {96 - 92 * self.height(loss):.1f}"
            pen = "M" if loss is None else "L"
        line = 'fill="none" stroke-width="2" vector-effect="non-scaling-stroke"'
        svg = f'<path d="{shapes}" fill="#e53e3e" opacity="0.25"/>'
        if self.curve.baseline is not None:
            level = f"M0 {96 - 92 * self.height(self.curve.baseline):.1f}H100"
            svg += f'<path d="{level}" stroke="#c87800" stroke-dasharray="6 4" {line}/>'
        svg += f'<path d="{path}" stroke="#2d82e1" {line}/>'
        box = 'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 100" preserveAspectRatio="none"'
        return (
            "data:image/svg+xml;base64,"
            + base64.b64encode(f"<svg {box}>{svg}</svg>".encode()).decode()
        )


def learning_text(learning: Learning, *, lists_all: bool = False, width: int | None = None) -> str:
    """Write the verdict as plain text, which can be pasted into a question."""
    width = width or columns.terminal_width()

    def wrapped(sentences: Sequence[str], indent: str = "") -> list[str]:
        room = width - len(indent)
        return [
            indent + line for each in sentences for line in columns.wrap_prose(each, room, "  ")
        ]

    losses = []
    for curve in learning.losses:
        losses += wrapped([curve.summary])
        if plot := Plot.of(curve):
            losses.append(f"  {plot.sparkline}")
        if curve.baseline is not None:
            losses.append("  " + PanelText.BASELINE.format(loss=number(curve.baseline)))
    ruled_out = [PanelText.RULED_OUT, *wrapped(learning.ruled_out, "  ")]
    blocks = [
        wrapped([headline(learning), *learning.causes]),
        losses,
        _table(learning.layers if lists_all else shortened(learning.layers)),
        [columns.printable(note) for note in learning.notes],
        ruled_out if learning.ruled_out else [],
        wrapped([legend(learning)]),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _table(rows: Sequence[LayerRow]) -> list[str]:
    if not rows:
        return []
    table = [(*HEADINGS, ""), *((row.name, *cells(row), row.reason) for row in rows)]
    widths = [max(map(columns.count, column)) for column in zip(*table, strict=True)]
    return [columns.printable("  ".join(map(columns.pad, line, widths))).rstrip() for line in table]
