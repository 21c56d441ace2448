"""Gets all the rows that failed a check of a stored run, on the engine that ran it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from difflib import get_close_matches
from typing import TYPE_CHECKING

from ..backends.wheel import ROWS_ENTRY_POINT
from ..errors import BrokenCheck, InputError, NotStored, ServiceError
from ..history.index import History
from ..history.series import HistoryFilter
from ..model.changes import ChangedSince
from ..model.codec import FormatError, load_document
from ..model.plan import Plan, TablePlan
from ..model.report import CheckResult, Report, TableResult
from ..model.spec import RunSpec
from ..model.verdicts import Status
from ..runner.jobs.failing_rows.documents import ANSWER, FORMAT, REQUEST, ROWS, FailedSlice, RowsAnswer, RowsRequest
from ..store.base import Store
from ..store.layout import plan_path_from_run, run_file, spec_path
from ..wording import listed

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from ..backends.databricks import DatabricksBackend


def rows_request(store: Store, run: str | None, name: str) -> RowsRequest:
    """Return the request for a check's failing rows in a run, by default the newest. Raises `InputError`."""
    report = _report(store, run)
    table, failures = _failures(store.load_plan(report.plan), report, name)
    if report.versions is None:
        raise InputError(
            f"Run {report.run} is of an earlier version, which did not keep all that it read. Check again."
        )
    try:
        spec = RunSpec.from_json(store.read(spec_path(report.run)))
    except (NotStored, FormatError) as error:
        raise InputError(f"The specification of run {report.run} cannot be read, so check again. {error}") from error
    changes = failures[0][0].changes  # After a good run no unchanged row fails, so only a user's version narrows.
    since = changes.since if changes and not changes.covers_all_rows else None
    spec = replace(
        spec,
        plan_path=plan_path_from_run(spec.plan),
        partitions=tuple(dict.fromkeys(result.partition for result, _ in failures if result.partition is not None)),
        versions=report.versions,
        as_of=spec.as_of or report.started_at,
        changed_since=None if since is None else ChangedSince({table.key: since}),
        earlier=None,
    )
    slices = (FailedSlice(each.partition, each.segment, _size(each), check.violations) for each, check in failures)
    return RowsRequest(spec, table.key, failures[0][1].name, tuple(slices))


def _size(result: TableResult) -> int | None:
    return result.changes.total_rows if result.changes and not result.changes.full_check else result.rows


def _report(store: Store, run: str | None) -> Report:
    if run is None:
        entries = History(store).recent(HistoryFilter(), limit=1)
        if not entries:
            raise InputError(f"{store.root} has no run in its history. Check --store, or name one with --run.")
        run = entries[-1].run
    try:
        report = store.load_report(run)
    except NotStored as error:
        raise InputError(f"{store.root} has no report of run {run}. Check --run. Was it pruned?") from error
    if report.error:
        raise InputError(f"Run {run} broke, so it found no rows. Name another with --run. {report.error}")
    return report


def _failures(plan: Plan, report: Report, name: str) -> tuple[TablePlan, list[tuple[TableResult, CheckResult]]]:
    """Return the table of a check, which is named as ``NAME`` or ``CONTRACT/NAME``, and the results that it failed."""
    found: dict[str, list[tuple[TableResult, CheckResult]]] = {}
    tables, failed = {table.key: table for table in plan.tables}, set()
    for key, table in tables.items():
        names = {name, name.removeprefix(f"{table.contract}/"), name.removeprefix(f"{table.contract_name}/")}
        for result in report.results_by_table.get((table.contract, table.schema), ()):
            failed |= {check.name for check in result.checks if check.status is Status.FAILED and check.violations}
            if own := [(result, check) for check in result.checks if check.name in names]:
                found.setdefault(key, []).extend(own)
    if not found:
        known = get_close_matches(name, failed, 5, 0)
        advice = f"Checks with failing rows: {listed(known)}." if known else "No check of it has failing rows."
        raise InputError(f"Run {report.run} has no check {name}. {advice} For another run, give --run.")
    failures = {key: [each for each in own if each[1].status is Status.FAILED] for key, own in found.items()}
    keys = [key for key, own in failures.items() if own]
    if not keys:
        statuses = sorted({str(check.status) for own in found.values() for _, check in own})
        raise InputError(f"{name} did not fail in run {report.run}: it is {listed(statuses)}. Name another with --run.")
    if len(keys) > 1:
        choices = listed([f"{tables[key].contract}/{name}" for key in keys])
        raise InputError(f"{name} failed in several contracts. Give --check one of these: {choices}.")
    if not any(check.violations for _, check in failures[keys[0]]):
        raise InputError(f"{name} judges the table as a whole, so no single row fails it. See the report.")
    return tables[keys[0]], failures[keys[0]]


def rows_locally(request: RowsRequest, plan: Plan, write: Callable[[bytes], None]) -> int:
    """Give ``write`` the rows as a Parquet file, and return their number. Raises `InputError`."""
    from ..runner.engine.session import spark_session

    def save(rows: DataFrame) -> None:
        import pyarrow.parquet

        pyarrow.parquet.write_table(rows.toArrow(), buffer := pyarrow.BufferOutputStream())
        files.append(buffer.getvalue().to_pybytes())

    files: list[bytes] = []
    try:
        with spark_session(request.spec.engine_kind) as spark:
            from ..runner.jobs.failing_rows.search import save_failing_rows

            number = _accepted(save_failing_rows(request, plan, spark, save))
    except BrokenCheck as error:
        raise InputError(str(error)) from error
    write(files[0])
    return number


def rows_on_databricks(request: RowsRequest, backend: DatabricksBackend, write: Callable[[bytes], None]) -> int:
    """Do the same in a job. Its folder in the store, where the rows lie unmasked meanwhile, is removed afterwards."""
    from ..backends.working_folder import finished_job

    store = backend.store
    with finished_job(backend, ROWS_ENTRY_POINT, REQUEST, request) as run:
        try:
            number = _accepted(load_document(RowsAnswer, store.read(run_file(run, ANSWER)), FORMAT))
        except (NotStored, FormatError) as error:
            raise ServiceError(f"The job succeeded, but its answer cannot be read: {error}") from error
        names = [name for name in store.names(run_file(run, ROWS)) if name.endswith(".parquet")]
        if len(names) != 1:
            raise ServiceError(f"The job succeeded, but left {len(names)} Parquet files in place of one. Try again.")
        write(store.read(run_file(run, f"{ROWS}/{names[0]}")))
    return number


def _accepted(answer: RowsAnswer) -> int:
    if answer.error:
        raise InputError(answer.error)
    return answer.rows
