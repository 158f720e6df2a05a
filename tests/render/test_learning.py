"""The verdict on training, as a panel and as text."""

import pytest

from ipygradwatch.render.html import to_html
from ipygradwatch.render.learning import MAX_ROWS, Plot, shortened
from ipygradwatch.report import LayerRow, Learning, LossCurve, Report


def row(name, state="updated"):
    return LayerRow(name, state, "", 1.0, None, None)


def curve(points):
    return LossCurve(None, "", len(points), None, None, None, True, points)


@pytest.mark.parametrize("pattern", ["net[{}]", "net.blocks[{}].attention.query", "w{}"])
def test_folding_keeps_every_layer_and_hides_no_stuck_one(pattern):
    rows = [row(pattern.format(n), "stuck" if n == 77 else "updated") for n in range(300)]
    short = shortened(rows)
    assert 4 < len(short) <= MAX_ROWS + 1
    assert [each.name for each in short if each.state == "stuck"] == [pattern.format(77)]
    assert sum(each.gradient**2 for each in short) == pytest.approx(300)


def test_layers_fold_into_their_blocks():
    rows = [row(f"net.blocks[{n}].{part}") for n in range(6) for part in "abcd"]
    assert [each.name for each in shortened(rows)] == [
        f"net.blocks[{n}] (4 layers)" for n in range(6)
    ]


def test_a_tiny_change_is_drawn_level_and_a_nan_is_marked():
    assert len(set(Plot.of(curve([1.0002, 1.0001, 1.0])).sparkline)) <= 2
    assert Plot.of(curve([1.0, 1e30, None])).sparkline == "▁█x"


def test_the_users_text_stays_text():
    markup = '"><img src=x>'
    learning = Learning("Learning", markup, [markup], layers=[row(markup)], text=markup)
    assert "<img" not in to_html(Report(learning=learning))
