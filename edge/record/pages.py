"""Fills in the HTML templates that lie beside this file."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from edge.record import words
from edge.record.rows import local_time


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(figure=words.figure, ranges=words.ranges, day=words.day_words, local_time=local_time)
    environment.globals.update(numbered=words.numbered)
    return environment


def rendered(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)
