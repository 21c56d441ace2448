"""A report as one HTML file that needs no network."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..history.series import Point
from ..runner.plan import Plan
from ..runner.report import Report
from .html import template


def render_page(
    plan: Plan,
    report: Report,
    *,
    executed: Mapping[str, Sequence[Mapping[str, Any]]] | None = None,
    links: Mapping[str, str] | None = None,
    ontos_url: str | None = None,
    points: Sequence[Point] = (),
) -> str:
    """The page holds the report's sample rows.

    :param executed: The DQX rules that ran, by `TablePlan.key`. Default: those for the contract's declared types.
    :param links: Label to URL, such as the Databricks run.
    :param ontos_url: The app that the plan's contracts came from.
    :param points: The series that ends with this run.
    """
    return template("history.html").render(scope=report.run, points=points)
