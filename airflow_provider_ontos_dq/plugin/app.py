"""The routes. Each reads through `Reader`, which knows only the configured stores and the caller's DAGs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException, Query, Request
from fastapi.exception_handlers import request_validation_exception_handler
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from pydantic import BaseModel, ConfigDict, Field
from starlette.exceptions import HTTPException as Refusal

from ..errors import NotStored, OntosDqError
from ..history.attempts import in_force
from ..history.current import Timeline
from ..history.entry import Entry
from ..history.index import History
from ..history.series import HistoryFilter, Line
from ..reporting.page import stored_page
from . import responses
from .access import Caller, Progress, progress_of
from .responses import task_of
from .stores import histories, missing_stores, require_stores

_MOST_RUNS = 2000
_SPARKLINE = 20


class Filter(BaseModel):
    """The query parameters that choose results. An unknown one is refused, or other tables' verdicts would show."""

    model_config = ConfigDict(extra="forbid")

    dag_id: str | None = None
    run_id: str | None = None
    contract: str | None = None
    schema_name: str | None = Field(default=None, alias="schema")
    class_iri: str | None = Field(default=None, alias="class")
    environment: str | None = None
    limit: int = Field(default=200, ge=1, le=_MOST_RUNS)

    @property
    def scope(self) -> HistoryFilter:
        return HistoryFilter(self.contract, self.schema_name, self.class_iri, environment=self.environment)


class SeriesFilter(Filter):
    property_iri: str | None = Field(default=None, alias="property")
    check: str | None = None

    @property
    def scope(self) -> HistoryFilter:
        return HistoryFilter(
            self.contract, self.schema_name, self.class_iri, self.property_iri, self.check, self.environment
        )


def lines_among(history: History, entries: Sequence[Entry], scope: HistoryFilter) -> list[Line]:
    """Return each table's state as only these runs have it, such as those of one DAG run. The worst comes first."""
    lines = []
    for dag_id in sorted({task_of(entry).dag_id for entry in entries}):
        own = [entry for entry in entries if entry.dag_id == dag_id]
        for state in Timeline(own).states():
            entry, table = state.newest.entry, state.newest.table
            narrowed = replace(scope, contract=table.contract, schema=table.schema, environment=entry.environment)
            if scope.matches(entry, table) and (points := history.series(own, narrowed)):
                lines.append(Line(state, points, next((p for p in points if p.entry.run == entry.run), points[-1])))
    return sorted(lines, key=lambda line: (-line.state.verdict.rank, line.state.newest.table.table))


def cut_short(entries: Sequence[Entry], limit: int) -> list[str]:
    """Return the DAGs that may have older entries than were read."""
    return sorted(dag_id for dag_id, count in Counter(task_of(e).dag_id for e in entries).items() if count >= limit)


def _group(task_id: str) -> str:
    return task_id.rpartition(".")[0]


def nearest(entries: Sequence[Entry], task_id: str, map_index: int) -> Entry:
    """Return the first entry of a task's own group, or else the first of all."""
    wanted = _group(task_id), map_index
    own = (e for e in entries if task_id and (_group(task_of(e).task_id), task_of(e).map_index) == wanted)
    return next(own, entries[0])


class Reader:
    def __init__(self, caller: Annotated[Caller, Depends()]) -> None:
        self.caller = caller

    def require(self, dag_id: str) -> None:
        if not self.caller.readable([dag_id]):
            raise HTTPException(403, "You may not read the runs of this DAG, or there is no such DAG.")

    def sources(self, dag_id: str | None) -> list[tuple[History, list[str]]]:
        """Return each store's history with the named DAG or, with none named, all its DAGs that the caller may read."""
        if dag_id is None:
            return [(history, self.caller.readable(history.dag_ids())) for history in histories()]
        self.require(dag_id)
        return [(history, [dag_id]) for history in histories()]

    def entries(self, chosen: Filter) -> dict[History, list[Entry]]:
        """Return each store's entries, oldest first."""

        def read(history: History, dag_ids: list[str]) -> list[Entry]:
            if chosen.run_id is None:
                return history.recent(chosen.scope, dag_ids, chosen.limit)
            return history.entries(dag_ids, run_id=chosen.run_id, limit=chosen.limit, where=chosen.scope.covers)

        found = {history: read(history, dag_ids) for history, dag_ids in self.sources(chosen.dag_id)}
        if not any(found.values()):
            require_stores()
        return found

    def of_dag_run(self, dag_id: str, run_id: str) -> dict[History, list[Entry]]:
        return self.entries(Filter(dag_id=dag_id, run_id=run_id, limit=_MOST_RUNS))

    def lines(self, chosen: Filter, points: int) -> list[Line]:
        scope = chosen.scope
        if chosen.run_id is not None:
            found = [lines_among(history, entries, scope) for history, entries in self.entries(chosen).items()]
        else:
            found = [history.lines(scope, dag_ids, points) for history, dag_ids in self.sources(chosen.dag_id)]
            if not any(found):
                require_stores()
        return sorted(chain(*found), key=lambda line: -line.state.verdict.rank)

    def progress(self, dag_id: str, run_id: str) -> Progress:
        """Return how far a DAG run is. Its tasks and their errors are named only to a caller who may read its XCom."""
        self.require(dag_id)
        found = progress_of(dag_id, run_id)
        return found if not found.failures or self.caller.may_read_xcom(dag_id) else replace(found, failures=())


def _together(by_store: Mapping[History, list[Entry]]) -> list[Entry]:
    return sorted(chain(*by_store.values()), key=lambda entry: entry.time)


Reading = Annotated[Reader, Depends()]

app = FastAPI(openapi_url=None, dependencies=[Depends(Caller)])


@app.get("/api/latest")
def latest_as_json(reader: Reading, chosen: Annotated[Filter, Query()]) -> Response:
    """Return each table's state. It takes all of a DAG's runs into account, so no answer is cut short."""
    return responses.as_json(results=[line.to_json() for line in reader.lines(chosen, _SPARKLINE)], cut_short=[])


@app.get("/api/history")
def history_as_json(reader: Reading, chosen: Annotated[SeriesFilter, Query()]) -> Response:
    found = reader.entries(chosen)
    points = (point for history, entries in found.items() for point in history.series(entries, chosen.scope))
    runs = [point.to_json() for point in sorted(points, key=lambda point: point.entry.time)]
    return responses.as_json(runs=runs, cut_short=cut_short(_together(found), chosen.limit))


@app.get("/")
def overview(reader: Reading, chosen: Annotated[Filter, Query()]) -> Response:
    lines = reader.lines(chosen, _SPARKLINE)
    return responses.page("overview.html", lines=lines, chosen=chosen, missing=missing_stores())


@app.get("/history")
def history(reader: Reading, chosen: Annotated[SeriesFilter, Query()]) -> Response:
    return responses.page("trend.html", lines=reader.lines(chosen, chosen.limit), chosen=chosen)


@app.get("/report/version")
def report_version(reader: Reading, dag_id: str, run_id: str) -> Response:
    """Return what an open tab asks for, to learn that it is out of date. A run that has ended needs no store."""
    progress = reader.progress(dag_id, run_id)
    entries = _together(reader.of_dag_run(dag_id, run_id)) if progress.is_active else []
    return responses.as_json(version=progress.version(entries))


@app.get("/report")
def report(
    reader: Reading, dag_id: str, run_id: str, run: str | None = None, task_id: str = "", map_index: int = -1
) -> Response:
    """Return the page of a DAG run's report. ``run`` and ``task_id`` choose among that DAG run's own reports.

    The page is rendered afresh, because HTML from the store would run with the reader's rights in Airflow.
    """
    progress = reader.progress(dag_id, run_id)  # Read first, so that a run which ends meanwhile is drawn again.
    by_store = reader.of_dag_run(dag_id, run_id)
    entries = _together(by_store)
    watch = {
        "data-watch": responses.address("report/version", dag_id=dag_id, run_id=run_id),
        "data-version": progress.version(entries),
        "data-seconds": 3 if progress.is_active else 10,
    }
    of_dag_run = {"watch": watch, "is_active": progress.is_active, "failures": progress.failures}
    if not entries and run is None:
        return responses.page("no_run.html", 200, dag_id=dag_id, **of_dag_run)
    current = in_force(entries)
    entry = nearest(current, task_id, map_index) if run is None else next((e for e in entries if e.run == run), None)
    if entry is None:
        raise HTTPException(404, "This DAG run has no such report. It may have been pruned.")
    history = next(history for history, own in by_store.items() if entry in own)
    store = history.store
    try:
        plan, found = store.load_plan(entry.plan), store.load_report(entry.run)
    except NotStored as error:
        message = f"The verdict was {entry.verdict}, but the report is no longer in the store."
        raise HTTPException(404, message) from error
    page = stored_page(store, plan, found, entry, history, responses.report_address)
    return responses.with_bar(page, entry=entry, entries=entries, current=current, **of_dag_run)


@app.exception_handler(Refusal)
def _refused(request: Request, error: Refusal) -> Response:
    return responses.refusal(request, error.status_code, error.detail)


@app.exception_handler(RequestValidationError)
async def _incomplete(request: Request, error: RequestValidationError) -> Response:
    if not responses.wants_a_page(request):
        return await request_validation_exception_handler(request, error)
    faults = " ".join(f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
    return responses.refusal(request, 422, f"{faults} To see a report, choose its table among the latest results.")


@app.exception_handler(OntosDqError)
@app.exception_handler(OSError)
def _unreadable(request: Request, error: Exception) -> Response:
    return responses.refusal(request, 503, f"The store cannot be read, so no verdict is known. {error}")
