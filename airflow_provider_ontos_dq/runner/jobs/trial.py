"""The job of ``ontos-dq diff``, which runs two plans on the same rows. It writes to no table."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...model.codec import load_document
from ...model.plan import Plan, setting_for
from ...model.report import Report
from ...model.spec import RunSpec
from ...state.files import write_in_place
from ..engine.session import spark_session

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from ..rows.tables import Found

FORMAT = 1
REQUEST = "trial.json"
REPORTS = ("old.json", "new.json")


@dataclass(frozen=True)
class Side:
    """One of the two runs."""

    plan: str
    """As `Plan.to_json` writes it. The plan is only tried, so it is not among those of the store."""
    spec: RunSpec
    tables: tuple[str, ...]
    """The `TablePlan.key` of the tables to check."""


@dataclass(frozen=True)
class Trial:
    sides: tuple[Side, ...]


def run_trial(trial: Trial, spark: SparkSession) -> Iterator[Report]:
    """Yield the report of each side. A Delta table that both read is read at one version."""
    from ..main import run

    pinned: dict[str, int] = {}
    found: Found = {}
    for side in trial.sides:
        plan = Plan.from_json(side.plan)
        read = (*plan.references, *plan.tables)
        places = {table.key: setting_for(table, side.spec.tables) or table.table for table in read}
        versions = {key: pinned[place] for key, place in places.items() if place in pinned}
        spec = replace(side.spec, versions=versions | dict(side.spec.versions))
        report, _ = run(plan, spec, spark, only=side.tables, trial=found)
        pinned |= {places[key]: version for key, version in (report.versions or {}).items()}
        yield report


def main(arguments: list[str] | None = None) -> None:
    """Run the trial whose path is the only argument, and write the reports beside it."""
    (argument,) = sys.argv[1:] if arguments is None else arguments
    trial = load_document(Trial, Path(argument).read_bytes(), FORMAT, strict=True)
    with spark_session(trial.sides[0].spec.engine_kind) as spark:
        for name, report in zip(REPORTS, run_trial(trial, spark), strict=True):
            write_in_place(Path(argument).with_name(name), report.chunks())
