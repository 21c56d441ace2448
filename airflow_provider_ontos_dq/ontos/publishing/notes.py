"""Writes the notes on contracts, classes and properties, and a contract's web link. Each is updated in place.

A contract has one note and one link for each environment. Only later versions of Ontos take notes on concepts.

Ontos shows a note in a dialog that is 670 pixels wide and does not scroll in either direction. So the note has lists
and no tables, long words may break, and it ends where a screen would.
"""

from __future__ import annotations

import logging
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from http import HTTPStatus
from itertools import accumulate
from math import ceil

from ...errors import ServiceError
from ...history.results import remark_on
from ...model.decision import HeldSlice
from ...model.plan import Unchecked
from ...model.slicing import Slice
from ...model.verdicts import Status
from ...reporting.markdown import is_web_address, link, literal, one_line
from ...wording import and_more, counted, listed, short_name
from ..assignments import Entity
from ..client import Attachment, OntosClient, Row
from .concepts import ShownConcept, shown_concepts
from .signposts import airflow_links
from .status import ContractStatus, Finding, Holds, RunEntry, SchemaResult

MOST_LINES = 24
"""How many lines of the dialog fit a browser window 900 pixels high."""
_LINE_WIDTH = 68
_NOT_SHOWN = re.compile(r"\]\(\S+\)|[\\*\[]")
_MOST_NAMES = 8
_MOST_LINKS = 10
_MOST_RELEASES = 3
_LONG_WORD = re.compile(r"\S{60}(?=\S)")
_CUT = "**This note is cut short.** The run's report has the rest."
log = logging.getLogger(__name__)


def keep_one(client: OntosClient, kind: Attachment, owner: Entity, found: Sequence[Row], wanted: Row | None) -> bool:
    """Turn ``found`` into one attachment with the fields ``wanted``, or none. Return True if anything was written.

    Every publisher keeps the copy with the lowest id, so two of them never delete each other's.
    """
    copies = sorted(found, key=lambda row: row["id"])
    if wanted and not copies:
        client.attach(kind, owner.id, wanted, owner.type)
        return True
    differs = False
    if wanted:
        kept = copies.pop(0)
        if differs := any(kept.get(key) != value for key, value in wanted.items()):
            client.update_attachment(kind, kept["id"], wanted)
    for row in copies:
        client.delete_attachment(kind, row["id"])
    return differs or bool(copies)


def sync_status_note(client: OntosClient, owner: Entity, status: ContractStatus) -> bool:
    """Make the note and the link of a contract or an asset show the status.

    Return True if one was added. That has to be read back, since another publisher may have added the same.
    """
    stored, added = client.notes_and_links(owner.id, owner.type), False
    for kind, title, fields in _parts(status):
        found = [row for row in stored[kind] if row["title"] == title]
        wanted = fields and {"title": title, **fields, "inheritable": False}
        keep_one(client, kind, owner, found, wanted)
        added |= bool(wanted) and not found
    return added


def _parts(status: ContractStatus) -> list[tuple[Attachment, str, Row | None]]:
    """Return the kind, the title and the fields of the note and of the link."""
    where = f" ({one_line(status.environment, 200)})" if status.environment else ""
    run = status.deciding_run
    url = run.report_url if run else ""
    note = {"short_description": headline(status), "content_markdown": render_note(status)}
    return [
        ("rich-texts", f"Data quality status{where}", note),
        ("links", f"Data quality run{where}", {"url": url} if is_web_address(url) else None),
    ]


def headline(status: ContractStatus) -> str:
    counts = [tally for _, result in status.shown for tally in result.tallies]
    passed, total = sum(tally.passed for tally in counts), sum(tally.total for tally in counts)
    partitions = sorted({result.partition for _, result in status.shown if result.partition})
    selections = {result.selection.label for _, result in status.shown}
    parts = [f"{status.verdict.value.upper()}: {passed:,} of {total:,} checks passed"]
    if unchecked := sum(len(result.unchecked) for _, result in status.shown):
        parts.append(f"constraints not checked: {unchecked:,}")
    if status.never_checked:
        parts.append(f"schemas never checked: {len(status.never_checked):,}")
    if partitions:
        parts.append(f"partition {', '.join(partitions)}")
    if any(selections):
        parts.append(f"only {one_line(min(selections), 120)}" if len(selections) == 1 else "only some of the rows")
    holds = status.holds.values()
    if status.is_held_back:
        parts.append("held back")
    if held_back := sum(len(_labels(own.others)) for own in holds):
        parts.append(f"other slices held back: {held_back:,}")
    if released := sum(not each.release.dismiss for own in holds for each in own.released if each.release):
        parts.append(f"slices released: {released:,}")
    if waived := sum(result.waived for _, result in status.shown):
        parts.append(f"failures waived: {waived:,}")
    return one_line("; ".join(parts), 500)


def render_note(status: ContractStatus) -> str:
    """Return the note as Markdown. The worst results come first, so a note that is cut short keeps them."""

    def urgency(result: SchemaResult) -> tuple[int, bool, bool, str]:
        return -result.verdict.rank, not status.holds[result.schema].others, not result.findings, result.schema

    shown = sorted(status.shown, key=lambda shown: urgency(shown[1]))
    lines = [f"**{wrapped(headline(status), 500)}**"]
    if run := status.deciding_run:
        lines += ["", run_line(run)]
    if status.never_checked:
        lines += ["", f"Never checked: {_names(status.never_checked)}"]
    told: set[str] = set()
    for entry, result in shown:
        lines += ["", f"### Schema {wrapped(result.schema)}: {result.verdict.value}", "", _overview(entry, result)]
        if entry != run:
            lines += ["", run_line(entry)]
        for block in _blocks(result, status.holds[result.schema], () if entry.run in told else entry.overrides):
            lines += ["", *block]
        told.add(entry.run)
    heights = list(accumulate(ceil(len(_NOT_SHOWN.sub("", line)) / _LINE_WIDTH) for line in lines))
    if heights[-1] > MOST_LINES:
        lines = [*lines[: bisect_right(heights, MOST_LINES - 1)], "", _CUT]
    return "\n".join(lines)


def wrapped(text: str, limit: int = 300) -> str:
    """Return text as Markdown, with a zero-width space in any word that is too long for one line of the dialog."""
    return literal(_LONG_WORD.sub("\\g<0>\u200b", one_line(text, limit)), 2 * limit)


def bullet(text: str, limit: int = 300) -> str:
    """Return text as an item of a list. The zero-width space keeps a leading ``-`` or ``1.`` from starting another."""
    markdown = wrapped(text, limit)
    return f"- {markdown}" if markdown[:1].isalpha() else f"- \u200b{markdown}"


def run_line(entry: RunEntry) -> str:
    links = [
        link(label, url) if is_web_address(url) else f"{wrapped(label)}: {wrapped(url)}"
        for label, url in entry.links[:_MOST_LINKS]
    ]
    return " · ".join([f"Run {wrapped(entry.run)}", *links])


def _overview(entry: RunEntry, result: SchemaResult) -> str:
    parts = [f"Table {result.table}"]
    if result.version is not None:
        parts.append(f"version {result.version}")
    parts.append(result.extent or "whole table")
    if result.rows is not None:
        others = "" if result.other_rows is None else f" of {result.rows + result.other_rows:,}"
        parts.append(counted(result.rows, "row") + others)
    return ", ".join([*map(wrapped, parts), f"checked {entry.started_at[:16].replace('T', ' ')} UTC."])


def _blocks(result: SchemaResult, holds: Holds, overrides: Sequence[str]) -> list[list[str]]:
    blocks = []
    if result.reason:
        blocks.append([f"Reason: {wrapped(result.reason, 600)}"])
    if blocking := [entry for entry in result.unchecked if entry.blocks]:
        blocks.append([_unchecked(entry) for entry in blocking])
    blocks += _held_blocks(result, holds)
    if result.findings:
        blocks.append([_finding(finding) for finding in result.findings])
    if more := result.finding_count - len(result.findings):
        blocks.append([f"The report lists {more:,} more checks that did not pass."])
    if overrides:
        blocks += [["Overrides:"], [bullet(text, 600) for text in overrides]]
    if entries := [_unchecked(entry) for entry in result.unchecked if not entry.blocks]:
        blocks += [["Not checked:"], entries]
    if result.notes:
        blocks += [["Notes:"], [bullet(note, 600) for note in result.notes]]
    if result.shapes:
        blocks.append([f"Shapes: {_names([short_name(shape) for shape in result.shapes])}"])
    return blocks


def _held_blocks(result: SchemaResult, holds: Holds) -> Iterator[list[str]]:
    waiting = [each for each in holds.shown if not each.release]
    segments = [Slice(segment=each.slice.segment).label for each in waiting if each.slice.segment]
    if waiting and (names := sorted(set(segments)) or result.segments):
        yield [f"Segments held back: {_names(names)}"]
    elif waiting and result.verdict.good:
        yield [f"Held back: {wrapped(waiting[0].why)}"]
    if holds.others:
        yield [f"Still held back: {_names(_labels(holds.others))}"]
    told = [f"{_label(each)}: {each.release.label}" for each in holds.released if each.release]
    if told:
        more = [and_more(len(told) - _MOST_RELEASES)] if len(told) > _MOST_RELEASES else []
        yield [bullet(text) for text in (*told[:_MOST_RELEASES], *more)]


def _label(held: HeldSlice) -> str:
    return ", ".join(filter(None, (held.slice.label, held.selection))) or "whole table"


def _labels(slices: Sequence[HeldSlice]) -> list[str]:
    """Return each slice once, though several gates may hold it."""
    described = (f"{_label(each)} ({remark})" if (remark := remark_on(each)) else _label(each) for each in slices)
    return list(dict.fromkeys(described))


def _unchecked(entry: Unchecked) -> str:
    reason = wrapped(entry.reason, 600)
    if entry.blocks:
        return f"- **Did not run**, {wrapped(entry.check or entry.label)}: {reason}"
    return f"- **{wrapped(entry.name or short_name(entry.source))}** ({wrapped(entry.constraint)}): {reason}"


def _finding(finding: Finding) -> str:
    if finding.status is not Status.FAILED:
        outcome = "Could not run"
    elif finding.violations is None:
        outcome = "Failed"
    else:
        outcome = f"{counted(finding.violations, 'row')} failed"
    text = " ".join(filter(None, (wrapped(finding.text), wrapped(finding.override, 600))))
    return f"- **{outcome}** ({finding.severity.value}), {wrapped(finding.name)}: {text}"


def _names(names: Sequence[str]) -> str:
    return listed([wrapped(name) for name in names], _MOST_NAMES)


def sync_concept_notes(client: OntosClient, contract_page: str | None, status: ContractStatus) -> bool:
    """Give each concept one note for each table or column. Return True if anything was written."""
    notes = {(each.concept.iri, each.title): _note(status, each, contract_page) for each in shown_concepts(status)}
    try:
        return any(client.each(lambda item: _keep_note(client, *item[0], item[1]), notes.items()))
    except ServiceError as error:
        if error.status != HTTPStatus.UNPROCESSABLE_ENTITY:
            raise
        log.info("This Ontos takes no notes on concepts, so their results show only as relations. %s", error)
        return False


def remove_concept_notes(client: OntosClient, titles: Collection[tuple[str, str]]) -> None:
    """Remove the notes with these concepts and titles, where the server has such notes."""
    if titles and client.takes_notes_on_concepts():
        client.each(lambda pair: _keep_note(client, *pair, None), titles)


def _keep_note(client: OntosClient, iri: str, title: str, fields: Row | None) -> bool:
    found = [row for row in client.attachments("rich-texts", iri, "concept") if row["title"] == title]
    return keep_one(client, "rich-texts", Entity("concept", iri), found, fields)


def _note(status: ContractStatus, shown: ShownConcept, contract_page: str | None) -> Row:
    concept = shown.concept
    headline = f"{shown.verdict}: {concept.passed:,} of {concept.total:,} checks passed"
    if shown.result.extent:
        headline += f"; {shown.result.extent}"
    contract = f" · {link('Contract', contract_page)}" if contract_page else ""
    links = shown.entry.urls | airflow_links(status, shown.entry, shown.result, concept)
    lines = [f"**{literal(headline)}**", "", run_line(replace(shown.entry, links=tuple(links.items()))) + contract]
    if shown.caveats:
        lines += ["", " ".join(shown.caveats)]
    for heading, entries in (
        ("Failing", concept.failing),
        ("Not checked", concept.unchecked),
        ("Constraints", concept.constraints),
    ):
        if entries:
            lines += ["", f"### {heading}", "", *map(bullet, entries)]
    fields = {"short_description": one_line(headline, 500), "content_markdown": "\n".join(lines)}
    return {"title": shown.title, **fields, "inheritable": False}
