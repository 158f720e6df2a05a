"""A report as HTML that needs no extension and no script, so an untrusted notebook shows it too."""

from __future__ import annotations

from functools import cache

import jinja2

from ..report import Report
from . import learning, words
from .html_cards import CardBuilder


def to_html(report: Report, *, pictures_follow: bool = False, lists_all: bool = False) -> str:
    """Render a report for a notebook, with its pictures unless they follow as displays.

    Without `lists_all`, a long table of layers is shortened.
    """
    builder = CardBuilder(pictures_follow=pictures_follow)
    template = _environment().get_template("report.html.jinja")
    cards, hints = builder.cards(report), builder.hints(report)
    html = template.render(cards=cards, hints=hints, learning=report.learning, lists_all=lists_all)
    return html.strip()


def to_page(report: Report, title: str) -> str:
    """Render a whole page that loads nothing, for use outside IPython."""
    builder = CardBuilder(is_page=True)
    template = _environment().get_template("page.html.jinja")
    cards, hints = builder.cards(report), builder.hints(report)
    return template.render(
        title=title,
        cards=cards,
        hints=hints,
        learning=report.learning,
        lists_all=False,
        is_page=True,
    )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ipygradwatch.render", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["split_code"] = words.prose
    environment.globals.update(
        text=words.PanelText, number=words.number, panel=learning, is_page=False
    )
    return environment
