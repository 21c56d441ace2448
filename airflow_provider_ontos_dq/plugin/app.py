"""The routes. Each reads through `Reader`, which knows only the configured stores and the caller's DAGs."""

from collections.abc import Sequence
from itertools import chain
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Query, Request
from fastapi.exception_handlers import request_validation_exception_handler
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from starlette.exceptions import HTTPException as Refusal
from starlette.types import ASGIApp, Receive, Scope, Send

from ..errors import InputError, NotStored, OntosDqError
from ..history.attempts import in_force
from ..history.entry import Entry
from ..model.codec import encode
from ..reporting.addresses import with_percent
from ..reporting.page import stored_page
from . import editor, responses, rules
from .access import Caller
from .holds import Hold, Holds
from .reader import DagFilter, Filter, Reader, Reading, SeriesFilter, cut_short, together, version_of
from .release import ReleaseRequest, from_our_own_pages
from .responses import task_of
from .stores import histories, missing_stores

_SPARKLINE = 20


def _group(task_id: str) -> str:
    return task_id.rpartition(".")[0]


def nearest(entries: Sequence[Entry], task_id: str, map_index: int) -> Entry:
    """Return the first entry of a task's own group, or else the first of all."""
    wanted = _group(task_id), map_index
    own = (e for e in entries if task_id and (_group(task_of(e).task_id), task_of(e).map_index) == wanted)
    return next(own, entries[0])


def _reading_links_from_ontos(app: ASGIApp) -> ASGIApp:
    async def call(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path", "").endswith(("/rules", "/run")):
            scope = {**scope, "query_string": with_percent(scope["query_string"])}
        await app(scope, receive, send)

    return call


app = FastAPI(openapi_url=None, dependencies=[Depends(Caller)])
app.add_middleware(_reading_links_from_ontos)
app.include_router(rules.router)
app.include_router(editor.router)


@app.get("/api/latest")
def latest_as_json(reader: Reading, chosen: Annotated[Filter, Query()]) -> Response:
    """Return each table's state. It takes all of a DAG's runs into account, so no answer is cut short."""
    results = [line.to_json() | {"gates": encode(remarks)} for line, remarks in reader.lines(chosen, _SPARKLINE)]
    return responses.as_json(results=results, cut_short=[])


@app.get("/api/history")
def history_as_json(reader: Reading, chosen: Annotated[SeriesFilter, Query()]) -> Response:
    found = reader.entries(chosen)
    points = [
        point
        for history, own in found.items()
        for point in history.with_loads(history.series(own, chosen.scope, alone=chosen.run_id is not None))
    ]
    runs = [point.to_json() for point in sorted(points, key=lambda point: point.entry.time)]
    return responses.as_json(runs=runs, cut_short=cut_short(together(found), chosen.limit))


@app.get("/api/held")
def held_as_json(reader: Reading, chosen: Annotated[DagFilter, Query()]) -> Response:
    """Return the lists of ``ontos-dq held``, and in ``settled`` what a person has let through or dismissed."""
    lists: dict[str, list[dict[str, Any]]] = {"held": [], "released": [], "good": [], "settled": []}
    for hold in chain(*reader.holds(chosen.dag_id)):
        for each in hold.to_json():
            key = each["state"] if each["state"] in lists else "held"
            lists["settled" if hold.is_marked or hold.first.ended_at else key].append(each)
    return responses.as_json(**lists)


@app.post("/api/release", dependencies=[Depends(from_our_own_pages)])
def release(reader: Reading, asked: ReleaseRequest) -> Response:
    """Release or dismiss a held slice. ``clear`` is the request that clears its gate, if that would now open."""
    if not reader.caller.editable([asked.dag_id]):
        raise HTTPException(403, "You may not edit the runs of this DAG, or there is no such DAG.")
    for holds in map(Holds, histories()):
        if slices := asked.among(holds.of_report(asked.dag_id, asked.run)):
            break
    else:
        raise HTTPException(409, "This report holds no such slice, or no longer does. Load the page again.")
    try:
        done = holds.ledger.release(slices, reader.caller.name, asked.reason, dismiss=asked.dismiss)
    except InputError as error:
        raise HTTPException(409, str(error)) from error
    after = [] if asked.dismiss else [hold for hold in holds.of_report(asked.dag_id, asked.run) if asked.names(hold)]
    clear = next((responses.clear_request(hold) for hold in after if holds.ready_to_clear(hold)), None)
    return responses.as_json(slices=Hold(done).to_json(), clear=clear)


@app.get("/held")
def held(reader: Reading, chosen: Annotated[DagFilter, Query()]) -> Response:
    holds, settled = reader.holds(chosen.dag_id)
    editable = reader.caller.editable({hold.first.gate.dag_id for hold in holds})
    return responses.page(
        "held.html", holds=holds, settled=settled, editable=editable, dag_id=chosen.dag_id, missing=missing_stores()
    )


def _page_of_lines(name: str, reader: Reader, chosen: Filter, points: int) -> Response:
    found = reader.lines(chosen, points)
    lines, remarks = [line for line, _ in found], [own for _, own in found]
    return responses.page(name, lines=lines, remarks=remarks, chosen=chosen, missing=missing_stores())


@app.get("/")
def overview(reader: Reading, chosen: Annotated[Filter, Query()]) -> Response:
    return _page_of_lines("overview.html", reader, chosen, _SPARKLINE)


@app.get("/history")
def history(reader: Reading, chosen: Annotated[SeriesFilter, Query()]) -> Response:
    return _page_of_lines("trend.html", reader, chosen, chosen.limit)


@app.get("/report/version")
def report_version(reader: Reading, dag_id: str, run_id: str) -> Response:
    """Return what an open tab asks for, to learn that it is out of date. A run that has ended needs no store."""
    progress = reader.progress(dag_id, run_id)
    return responses.as_json(
        version=version_of(progress, reader.of_dag_run(dag_id, run_id) if progress.is_active else {})
    )


@app.get("/report")
def report(
    reader: Reading, dag_id: str, run_id: str, run: str | None = None, task_id: str = "", map_index: int = -1
) -> Response:
    """Return the page of a DAG run's report. ``run`` and ``task_id`` choose among that DAG run's own reports.

    The page is rendered afresh, because HTML from the store would run with the reader's rights in Airflow.
    """
    progress = reader.progress(dag_id, run_id)  # Read first, so that a run which ends meanwhile is drawn again.
    by_store = reader.of_dag_run(dag_id, run_id)
    entries = together(by_store)
    watch = {
        "data-watch": responses.address("report/version", dag_id=dag_id, run_id=run_id),
        "data-version": version_of(progress, by_store),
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
    holds = Holds(history)
    decisions = [each for each in holds.decisions(entry.run) if each.gate.dag_id == dag_id]
    page = stored_page(store, plan, found, entry, history, responses.report_address, holds.marked(decisions))
    of_gates = {
        "holds": holds.of_report(dag_id, entry.run) if entry in current else [],
        "decisions": decisions,
        "editable": reader.caller.editable([dag_id]),
    }
    return responses.with_bar(page, entry=entry, entries=entries, current=current, **of_dag_run, **of_gates)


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
    if request.method == "POST":
        return responses.refusal(request, 503, f"The store cannot be used. Its connection needs write access. {error}")
    return responses.refusal(request, 503, f"The store cannot be read, so no verdict is known. {error}")
