"""The ``check`` command, which compiles, runs here or on Databricks, and exits with the verdict's code."""

from __future__ import annotations

import argparse
import functools
import json
import sys
import uuid
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import BrokenCheck, InputError, ShapesUnreadable
from ..model.decision import Decision, FailOn, Gate, GateSettings
from ..model.periods import utc_text
from ..model.plan import Plan
from ..model.report import Report
from ..model.spec import MAX_SAMPLES, EngineKind, Quarantine, RunSpec, Sampling
from ..model.verdicts import Verdict, worst
from ..reporting.text import render_report, unreached
from ..state.marks import Marks, follows_late_rows
from ..store.layout import spec_path
from ..wording import listed, printable
from ..workflow.deciding import decide, decide_and_record, partitions_to_recheck, with_gates, with_held
from ..workflow.options import RunOptions
from ..workflow.row_choice import from_words
from .compute import compute_settings, databricks_backend
from .outputs import refuse_overwriting_inputs, write_error, write_outputs
from .plans import stored_or_compiled
from .row_flags import add_row_flags, is_for_databricks, local_paths, run_options
from .sources import Commands, add_command, add_repeated, add_sources, pairs

if TYPE_CHECKING:
    from ..model.report import ExecutedRules
    from ..store.base import Store


def register(commands: Commands) -> None:
    summary = "check data; exits 0 for passed and warned, 1 for failed, 2 for broken or bad input"
    parser = add_command(commands, "check", summary, _check)
    add_sources(parser)
    parser.add_argument("--plan", metavar="FILE", type=Path, help="run a compiled plan, in place of sources")

    add_row_flags(parser)

    group = parser.add_argument_group("earlier runs")
    changed = (
        "row checks read only the rows changed since then; last_good, also alone, needs --store, "
        "and with partitions adds the others that got rows"
    )
    add_repeated(group, "--changed-since", "SCHEMA=VERSION", changed)
    group.add_argument(
        "--recheck", action="store_true", help="also check what is held back in --store, and offer what was released"
    )

    group = parser.add_argument_group("output")
    group.add_argument("--results-table", metavar="PATH", help="add a row for each check and slice to this Delta table")
    group.add_argument("--format", choices=("text", "json"), default="text", help="of standard output (default: text)")
    group.add_argument(
        "--samples",
        type=int,
        default=Sampling().rows,
        metavar="N",
        help="sample rows for each failed check (default: 5)",
    )
    group.add_argument("--whole-rows", action="store_true", help="samples hold all columns")
    group.add_argument("--show-samples", action="store_true", help="put sample values in the text format and JUnit")
    add_repeated(group, "--failing-rows", "SCHEMA=PATH", "write the rows that fail to this Delta table")
    add_repeated(group, "--passing-rows", "SCHEMA=PATH", "write the other rows to this Delta table")
    budget = "go on without the failing rows, if they are at most this percentage of a slice"
    group.add_argument("--quarantine-budget", type=float, metavar="PERCENT", help=budget)
    group.add_argument("--html", metavar="FILE", type=Path, help="write the report as a page, with its samples")
    group.add_argument("--junit", metavar="FILE", type=Path, help="write the report as JUnit XML")
    group.add_argument("--store", help="also keep the plan, the report, its page, its history and the decision here")


def _run_options(options: argparse.Namespace) -> RunOptions:
    if not 0 <= options.samples <= MAX_SAMPLES:
        raise InputError(f"--samples takes a number from 0 to {MAX_SAMPLES}.")
    places = pairs if is_for_databricks(options) else local_paths
    failing, passing = places(options.failing_rows, "--failing-rows"), places(options.passing_rows, "--passing-rows")
    if (budget := options.quarantine_budget) is not None and not (failing or passing):
        raise InputError("--quarantine-budget needs the tables for the rows. Add --failing-rows and --passing-rows.")
    results = places([] if options.results_table is None else [f"results={options.results_table}"], "--results-table")
    return run_options(
        options,
        changed_since=from_words(options.changed_since),
        sampling=Sampling(options.samples, options.whole_rows),
        quarantine={name: Quarantine(failing.get(name), passing.get(name), budget) for name in {**failing, **passing}},
        results_table=results.get("results"),
    )


def _run_name() -> str:
    return f"{datetime.now(timezone.utc):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}"


def _store(options: argparse.Namespace) -> Store | None:
    if options.store:
        from .stores import store_from_environment

        return store_from_environment(options.store)
    if options.recheck:
        raise InputError("--recheck needs the store that lists what is held back. Add --store.")
    return None


def _informed(
    options: argparse.Namespace, added: tuple[str, ...], spec: RunSpec, plan: Plan, store: Store | None
) -> RunSpec:
    """Return the specification with what the store knows from earlier runs."""
    if store:
        from ..history.index import History
        from ..workflow.record import with_stored_knowledge

        spec = with_stored_knowledge(replace(spec, fingerprints=True), plan, History(store))
    return with_gates(spec, store, [(Gate(), _settings(options))], spec.run, added)


def _marks(store: Store | None, spec: RunSpec) -> Marks | None:
    if not (spec.changed_since and spec.changed_since.uses_marks):
        return None
    if store is None:
        raise InputError("--changed-since last_good needs a place to keep the last good run. Add --store.")
    return Marks(store, spec)


def _run(plan: Plan, spec: RunSpec, marks: Marks | None) -> tuple[Report, ExecutedRules]:
    from ..runner.engine.session import spark_session
    from ..runner.main import run

    try:
        with spark_session(spec.engine_kind) as spark:
            return run(plan, spec, spark, marks)
    except BrokenCheck as error:
        raise InputError(str(error)) from error


def _run_as_job(options: argparse.Namespace, store: Store, plan: Plan, spec: RunSpec, added: tuple[str, ...]) -> Report:
    """Return the report of a job on Databricks. The job itself stores its files and its marks."""
    from ..backends.working_folder import wait_or_cancel

    backend = databricks_backend(options, store)
    store.save_plan(plan)
    handle = backend.start(spec, functools.partial(_informed, options, added))
    state = wait_or_cancel(backend, handle)
    if state.trace:
        print(f"The job's output ends:\n{state.trace}", file=sys.stderr)
    return backend.collect(handle, state)


def _settings(options: argparse.Namespace) -> GateSettings:
    return GateSettings(FailOn(options.fail_on), recheck=options.recheck)


def _decide(
    options: argparse.Namespace, store: Store | None, plan: Plan, report: Report, rechecked: tuple[str, ...] = ()
) -> Decision:
    settings = _settings(options)
    if store is None:
        return decide(plan, report, settings)
    return decide_and_record(store, plan, report, settings, Gate(), report.run, rechecked)


def _decision_lines(decision: Decision) -> list[str]:
    """Return what may be loaded and what is held back. The partitions that may be loaded are all named."""
    lines = [f"{each.label}: {each.why}" for each in decision.let_through if each.release]
    if held := [each.label for each in decision.held if each.at_fault]:
        lines.append(f"Held back: {listed(held, 20, '; ')}. `ontos-dq held` says why.")
    allowed = (", ".join(decision.partitions) or "all that was checked") if decision.is_open else "nothing"
    return [printable(line, len(line)) for line in (*lines, f"May be loaded: {allowed}")]


def _print_json(report: Report, decision: Decision | None) -> None:
    chunks = map(bytes.decode, report.chunks())
    more = f'"may_be_loaded":{json.dumps(decision.partitions)},' if decision else ""
    print("{" + more + next(chunks).removeprefix("{"), end="")
    for chunk in chunks:
        print(chunk, end="")
    print()


def _check(options: argparse.Namespace) -> int:
    refuse_overwriting_inputs(options)
    try:
        chosen, tables, store = _run_options(options), local_paths(options.table, "--table"), _store(options)
        compute_settings(options, is_job := is_for_databricks(options))
        partitions = chosen.partitions()
        plan = stored_or_compiled(options, tables)
        added: tuple[str, ...] = ()
        spec = chosen.to_spec(plan, EngineKind.LOCAL, partitions)
        options.recheck = options.recheck or follows_late_rows(spec)
        if store and options.recheck:
            added = partitions_to_recheck(store, Gate(), "", plan, partitions, chosen.partitioning)
        spec = replace(with_held(spec, added), run=_run_name(), tables=tables, as_of=utc_text(spec.clock))
        if store and is_job:
            marks, report, executed = None, _run_as_job(options, store, plan, spec, added), None
        else:
            spec = _informed(options, added, spec, plan, store)
            marks = _marks(store, spec)
            report, executed = _run(plan, spec, marks)
        added = tuple(dict.fromkeys((*added, *report.late)))
    except ShapesUnreadable as error:
        report = Report.broken(error.plan, _run_name(), partitions, str(error))
        write_outputs(options, error.plan, report, {})
        _decide(options, store, error.plan, report)
        raise
    except Exception as error:
        write_error(options, str(error) or type(error).__name__)
        raise
    decision = None
    try:
        write_outputs(options, plan, report, executed, added)
        if store and not is_job:
            store.write(spec_path(spec.run), spec.to_json().encode())
        decision = _decide(options, store, plan, report, added)
    finally:
        _print(options, plan, report, decision)
    if marks:
        marks.keep_if_good(report)
    if decision.is_open:
        return 0
    return 2 if worst(each.verdict for each in decision.rulings if not each.rechecked) is Verdict.BROKEN else 1


def _print(options: argparse.Namespace, plan: Plan, report: Report, decision: Decision | None) -> None:
    """Print the report, also if it could not be stored and so has no decision."""
    is_json = options.format == "json"
    if is_json:
        _print_json(report, decision if options.recheck else None)
        if not report.verdict.good:
            print(render_report(report), file=sys.stderr)
    else:
        print(render_report(report, options.show_samples))
    for line in unreached(plan):
        print(line, file=sys.stderr)
    if decision and options.store:
        print(*_decision_lines(decision), sep="\n", file=sys.stderr if is_json else sys.stdout)
