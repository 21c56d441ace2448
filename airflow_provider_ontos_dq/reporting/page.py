"""Renders a report as one HTML file that needs no network, alone or with what the store knows about the run."""

from __future__ import annotations

import json
import logging
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any
from urllib.parse import quote

from ..decisions.ledger import Ledger
from ..errors import NotStored, OntosDqError
from ..history.entry import Entry
from ..history.index import History, RunContext
from ..history.results import TableState
from ..model.decision import Gate, HeldSlice
from ..model.plan import Plan
from ..model.report import ExecutedRules, Report
from ..model.verdicts import Status, Verdict
from ..store.base import Store
from ..store.layout import executed_path, plan_origin_path
from ..wording import counted, listed
from . import groups
from .backfill import NO_ROWS, ROWS_MISSING, Backfill, backfill, calendar_of
from .cards import MOST_CARDS, cards
from .charts import range_bar
from .gates import Gates, by_remark
from .html import table_anchor, template
from .rows import RowCount, segment_label
from .summary import CheckSummary, TableSummary, summarize, worst_first
from .text import NOTE_LABELS, finding

_MANY_TABLES = 5
"""With more, the page opens on a verdict for each table."""
_UNCHECKED_IN_GROUPS = 1000
"""Shared among the tables, since a constraint that weighs on all of them is listed under each."""
log = logging.getLogger(__name__)


def _outcome(tally: Mapping[str, int], noun: str) -> str:
    total = counted(sum(tally.values()), noun)
    words: dict[str, str] = {
        Verdict.BROKEN: "could not run" if noun == "check" else "could not be checked",
        Status.UNCHECKED: "could not be judged",
        Status.UNTESTED: "had no rows to test",
        NO_ROWS: "had no rows",
        ROWS_MISSING: "had rows missing",
    }
    parts = [f"{count:,} {words.get(label, label)}" for label, count in tally.items() if label != Verdict.PASSED]
    if not parts:
        return f"{total} passed."
    *most, last = parts
    return f"Of {total}, {', '.join(most)} and {last}." if most else f"Of {total}, {last}."


def _headline(
    report: Report, tables: Sequence[TableSummary], checks: Sequence[CheckSummary], parts: Backfill | None
) -> str:
    if report.error:
        return "The run broke, so nothing was checked."
    sentences = []
    if empty := [table.plan.table for table in tables if table.rows and not table.rows.total]:
        sentences.append(f"There are no rows in {listed(empty, 2)}.")
    if unchanged := [table.plan.table for table in tables if table.rows and table.rows.checked == 0 < table.rows.total]:
        sentences.append(f"No rows have changed in {listed(unchanged, 2)}.")
    if len(tables) > _MANY_TABLES:
        sentences.append(_outcome(groups.tally(table.verdict for table in tables), "table"))
    if parts:
        labels: Counter[str] = Counter()
        for (_, label), count in parts.tally.items():
            labels[label] += count
        sentences.append(_outcome(labels, parts.noun))
    else:
        tally = groups.tally(summary.label for summary in checks)
        sentences.append(_outcome(tally, "check") if tally else "Nothing compiled to a check.")
    if report.unchecked:
        sentences.append(f"{counted(len(report.unchecked), 'constraint')} could not be checked.")
    if blocking := sum(entry.blocks for entry in report.unchecked):
        sentences.append(f"The run fails for {counted(blocking, 'blocking rule')} that did not run.")
    if waived := sum(summary.is_waived for summary in checks) + sum(bool(entry.waiver) for entry in report.unchecked):
        without = " Without that, the run would have failed." if report.verdict.good else ""
        sentences.append(f"Overrides waive {counted(waived, 'failure')}.{without}")
    return " ".join(sentences)


def _notes(report: Report, tables: Sequence[TableSummary]) -> list[tuple[str, str, str]]:
    """Return the kind, the subject and the text of each note of the plan and of the tables."""
    of_plan = [(NOTE_LABELS[note.kind], note.source, note.text) for note in report.notes]
    of_tables = [("how it was read", table.plan.table, note) for table in tables for note in table.notes]
    return list(dict.fromkeys([*of_tables, *of_plan]))


def _held_elsewhere(states: Sequence[TableState], report: Report, gates: Gates | None) -> list[tuple[HeldSlice, Entry]]:
    """Return what other runs hold back, each with its run, less what this run's gates hold or are about to decide."""
    if gates is None:
        own = {(result.table, result.slice) for result in report.results}
    else:
        own = {(each.table, each.slice) for decision in gates.decisions for each in decision.held}
    others = (each for state in states for each in state.held or () if each.entry.run != report.run)
    return [(held, each.entry) for each in others for held in each.holds if (held.table, held.slice) not in own]


def _ontos_pages(plan: Plan, url: str | None) -> dict[str, str]:
    """Return the addresses of pages in Ontos, by contract id and by the IRI of a class or property."""
    if not url:
        return {}
    app = url.rstrip("/")
    sources = [source for table in plan.tables for check in table.checks for source in check.sources]
    iris = {iri for source in sources for iri in (source.class_iri, source.property_iri) if iri}
    iris.update(iri for table in plan.tables for iri in table.classes)
    return {
        **{iri: f"{app}/concepts/browser/{quote(iri, safe='', errors='replace')}" for iri in iris},
        **{c.id: f"{app}/data-contracts/{quote(c.ontos_id, safe='')}" for c in plan.contracts if c.ontos_id},
    }


def render_page(
    plan: Plan,
    report: Report,
    *,
    executed: ExecutedRules | None = None,
    links: Mapping[str, str] | None = None,
    ontos_url: str | None = None,
    context: RunContext | None = None,
    entry: Entry | None = None,
    address_of: Callable[[Entry], str] | None = None,
    gates: Gates | None = None,
) -> str:
    """Return the report's page, which holds its sample rows.

    :param executed: The DQX rules that ran, by `TablePlan.key`. Default: those for the contract's declared types.
    :param links: Label to URL, such as the Databricks run.
    :param ontos_url: The app that the plan's contracts came from.
    :param context: What the history says: earlier runs, since when checks fail, and the tables' states.
    :param entry: The run's entry in the history, with its links, if the caller has it.
    :param address_of: Gives the address of another run's report. Default: that run's first link.
    :param gates: What the gates decided. Default: the page is written before they do, and does not say.
    """
    tables, entry = summarize(plan, report), entry or Entry.of(plan, report, links=links)
    checks = [summary for table in tables for summary in table.checks]
    notices = [(table, notice) for table in tables for notice in table.notices]
    elsewhere = _held_elsewhere(context.states, report, gates) if context else []
    is_stored, is_current, gates = context is not None, gates is not None, gates or Gates()
    context = context or RunContext()
    parts = backfill(report, tables)
    took = datetime.fromisoformat(report.finished_at) - datetime.fromisoformat(report.started_at)
    return template("report.html").render(
        plan=plan,
        report=report,
        entry=entry,
        seconds=took.total_seconds(),
        headline=_headline(report, tables, checks, parts),
        rows=RowCount.of(result for table in tables for result in table.results),
        period=next((result.period for result in report.results if result.period), None),
        notices=[] if report.error else sorted(notices, key=lambda pair: -pair[1].verdict.rank),
        tables=tables,
        has_many_tables=len(tables) > _MANY_TABLES,
        table_ids={table: table_anchor(table.plan.contract, table.plan.schema) for table in tables},
        table_words=groups.table_words,
        unchecked_words=groups.unchecked_words,
        most_unchecked=max(_UNCHECKED_IN_GROUPS // max(len(tables), 1), 10),
        checks=checks,
        findings=worst_first(summary for summary in checks if summary.findings),
        unjudged=[summary for summary in checks if summary.unjudged],
        cards=cards(plan, tables, executed or {}, context.streaks),
        most_cards=MOST_CARDS,
        by_meaning=groups.by_meaning(tables),
        by_place=groups.by_place(tables),
        by_shape=groups.by_shape(tables),
        classes={(table.plan.contract, table.plan.schema): table.plan.classes for table in tables},
        backfill=parts,
        calendar=parts and calendar_of(parts.panels),
        ontos=_ontos_pages(plan, ontos_url),
        points=context.points,
        elsewhere=by_remark(elsewhere),
        is_stored=is_stored,
        is_current=is_current,
        gates=gates,
        tables_at_gate=gates.grouped(tables, lambda table: table.results),
        panels_at_gate=gates.grouped(parts.panels if parts else (), lambda panel: panel.part.own),
        address_of=address_of,
        notes=_notes(report, tables),
        finding=finding,
        range_bar=range_bar,
        segment_label=segment_label,
    )


def render_error_page(message: str) -> str:
    """Return the page of a run that ended before it had a report."""
    return template("error.html").render(message=message)


def _if_stored(store: Store, path: str, key: str) -> Any:
    with suppress(NotStored, ValueError, KeyError, TypeError):
        return json.loads(store.read(path))[key]
    return None


def _context(history: History, entry: Entry, is_served: bool) -> RunContext | None:
    try:
        return history.context(entry, as_recorded=not is_served)
    except (OntosDqError, OSError) as error:
        log.warning("The report's page will have no history. %s", error)
        return None


def stored_page(
    store: Store,
    plan: Plan,
    report: Report,
    entry: Entry,
    history: History | None = None,
    address_of: Callable[[Entry], str] | None = None,
    marked: Collection[Gate] = (),
    ontos_url: str | None = None,
) -> str:
    """Return the page, with all that the store knows about the run.

    :param history: The store's history, if the caller has read it already.
    :param address_of: Gives the address of a run's report, for a page that is served. Such a page shows what the
        gates decided and what is held back at present. A file is written before they decide, and shows only what
        other runs held back at that time.
    :param marked: The gates that closed, and that a person then marked successful.
    :param ontos_url: The app that the plan came from, or an empty string for none. Default: what the store says.
    """
    gates = None
    if address_of:
        ledger = Ledger(store)
        gates = Gates([(each, ledger.held_by(each)) for each in ledger.decisions(report.run)], marked)
    return render_page(
        plan,
        report,
        executed=_if_stored(store, executed_path(report.run), "tables"),
        ontos_url=_if_stored(store, plan_origin_path(plan.id), "url") if ontos_url is None else ontos_url,
        context=_context(history or History(store), entry, address_of is not None),
        entry=entry,
        address_of=address_of,
        gates=gates,
    )
