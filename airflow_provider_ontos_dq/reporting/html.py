"""The Jinja environment that every page is rendered in, and the page of a series.

A page extends ``base.html`` (blocks ``title`` and ``body``), which inlines the style and the script, and imports the
macros of ``parts.html``. Values are escaped, and a link is made only for an ``http`` or ``https`` address.
"""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import jinja2
from markupsafe import Markup

from ..history.series import Point, Scope, local_name
from ..runner.report import Verdict
from . import charts
from .text import counted


@cache
def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath("templates", name).read_text(encoding="utf-8"))


def content_security_policy() -> str:
    """Allows the page's own style and script, and no request. Every page carries it; a server can send it too."""
    script = base64.b64encode(hashlib.sha256(_asset("page.js").encode()).digest()).decode()
    return (
        f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{script}'; base-uri 'none'"
    )


def is_web_address(url: object) -> bool:
    return isinstance(url, str) and re.fullmatch(r"https?://[^\s/]\S*", url, re.IGNORECASE) is not None


def environment(*loaders: jinja2.BaseLoader) -> jinja2.Environment:
    """``loaders`` find templates of the caller's own."""
    pages = jinja2.Environment(
        loader=jinja2.ChoiceLoader([*loaders, jinja2.PackageLoader(__package__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.globals.update(asset=_asset, policy=content_security_policy, charts=charts, verdicts=list(Verdict))
    pages.filters.update(
        counted=counted,
        local_name=local_name,
        number="{:,}".format,
        percent="{:g}%".format,
        moment="{:%Y-%m-%d %H:%M} UTC".format,
    )
    pages.tests["web_address"] = is_web_address
    return pages


@cache
def template(name: str) -> jinja2.Template:
    return environment().get_template(name)


def encoded(page: str) -> bytes:
    """JSON can carry half of a surrogate pair, which UTF-8 cannot."""
    return page.encode(errors="replace")


def render_history(scope: Scope, points: Sequence[Point]) -> str:
    return template("history.html").render(scope=scope, points=points)
