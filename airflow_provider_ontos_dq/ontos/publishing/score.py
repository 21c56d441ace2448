"""Writes the quality items of a contract or an asset, which are both its history and the source of its score.

Ontos scores each dimension by its item with the latest ``measured_at``, for ever. So:

- A run's items are dated by its partition, and replace those of an earlier run of that partition.
- Where the latest item still is not the current status, as when schemas are checked apart, a *current* item tops it.
- The items of a dimension that is no longer checked are filed under one that is. They stay, and stop counting.

Its gauge is the mean of at most eight dimensions, and is green from 90. So while a contract is blocked, a dimension
with a check that did not pass scores 0.

The last line of an item's description says which item it is. Items without that line are never touched.
"""

from __future__ import annotations

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from ...compiler.literals import parse_moment
from ...history.results import start_of
from ...model.codec import FormatError, digest, encode, load_document
from ...model.plan import Dimension
from ...model.verdicts import Verdict, percent_passed, worst
from ...reporting.markdown import one_line
from ..assignments import Entity
from ..client import OntosClient, Row
from ..errors import OutcomeUnknown
from .notes import keep_one
from .status import ContractStatus, RunEntry, Tally, timestamp, total

log = logging.getLogger(__name__)

FORMAT = 1
_PRODUCTION = ("prod", "production", "prd")
_MARK = "\nontos-dq "
_CURRENT = "current"
_RETIRED = " (no longer checked)"


@dataclass(frozen=True)
class _Mark:
    slot: str
    """What was measured: a partition of some schemas, a run over whole tables, or the current status."""
    order: str
    dimension: Dimension
    environment: str | None


@dataclass(frozen=True)
class _Item:
    row: Row
    mark: _Mark | None


def writes_score(
    client: OntosClient, owner: Entity, stored: Row, environment: str | None, score_environment: str | None
) -> bool:
    """Return True if this environment is the one that writes the quality items of a contract or an asset."""
    if score_environment is not None:
        writes = environment == score_environment.lower()
    elif environment in _PRODUCTION:
        writes = True
    else:
        servers = stored.get("servers") or []
        names = {(server.get(key) or "").lower() for server in servers for key in ("environment", "server")}
        only = len(servers) <= 1 and (environment is None or environment in names)
        writes = only and not _scored_in_production(client, owner)
    if not writes:
        log.info(
            "The environment %r does not write the score of %r. Set score_environment to choose the one that does.",
            environment,
            stored["name"],
        )
    return writes


def _scored_in_production(client: OntosClient, owner: Entity) -> bool:
    return any(item.mark and item.mark.environment in _PRODUCTION for item in _items(client, owner))


def add_run(client: OntosClient, owner: Entity, entry: RunEntry) -> None:
    """Add the items of a new run without looking first. `sync_score` then adds what is missing, and removes copies."""
    with suppress(OutcomeUnknown):
        _record(client, owner, entry, [])


def sync_score(client: OntosClient, owner: Entity, entry: RunEntry, status: ContractStatus) -> bool:
    """Make the items show the run and the status. Return True if anything was written."""
    items = _items(client, owner)
    history = [item for item in items if item.mark and item.mark.slot != _CURRENT]
    if _record(client, owner, entry, history):
        return True
    tallies = {tally.dimension: tally for tally in status.tallies}
    if status.verdict is Verdict.BROKEN:
        # A run that broke does not show that a dimension is gone, only that it was not checked.
        for dimension in {Dimension(item.row["dimension"]) for item in history} - tallies.keys():
            tallies[dimension] = Tally(dimension, 0, 0)
    if _refile(client, history, [dimension for dimension in Dimension if dimension in tallies]):
        return True
    wrote = False
    scores = _scores([*tallies.values()], is_blocked=not status.verdict.good or status.is_held_back)
    for dimension in Dimension:
        filed = [item for item in items if item.row["dimension"] == dimension.value]
        current = [item.row for item in filed if item.mark and item.mark.slot == _CURRENT]
        others = [item for item in filed if item.row not in current]
        wanted = _current_item(status, tallies[dimension], scores[dimension], others) if dimension in tallies else None
        wrote |= keep_one(client, "quality-items", owner, current, wanted)
    return wrote


def _items(client: OntosClient, owner: Entity) -> list[_Item]:
    rows = client.attachments("quality-items", owner.id, owner.type)
    return [_Item(row | {"measured_at": timestamp(row["measured_at"])}, _mark_of(row)) for row in rows]


def _mark_of(row: Row) -> _Mark | None:
    _, found, text = (row.get("description") or "").rpartition(_MARK)
    try:
        return load_document(_Mark, text, FORMAT) if found and row["source"] == "dqx" else None
    except FormatError:
        return None


def _scores(tallies: Sequence[Tally], is_blocked: bool) -> dict[Dimension, float]:
    scores = {tally.dimension: percent_passed(tally.passed, tally.total) for tally in tallies}
    if not is_blocked:
        return scores
    at_fault = [dimension for dimension, score in scores.items() if score < 100] or scores
    return scores | dict.fromkeys(at_fault, 0.0)


def _fields(tally: Tally, score: float, mark: _Mark, subject: str, verdict: Verdict, run: str, measured_at: str) -> Row:
    return {
        "title": f"{tally.dimension.value.capitalize()}, {one_line(subject, 150)}: run {verdict.value}",
        "description": f"Run {one_line(run, 300)}.{_MARK}{json.dumps({'format': FORMAT, **encode(mark)})}",
        "dimension": tally.dimension.value,
        "source": "dqx",
        "score_percent": score,
        "checks_passed": tally.passed,
        "checks_total": tally.total,
        "measured_at": measured_at,
    }


def _environment(name: str | None) -> str | None:
    return name and one_line(name, 60)


def _record(client: OntosClient, owner: Entity, entry: RunEntry, history: Sequence[_Item]) -> bool:
    """Give the run one item for each dimension, unless a later run of its partition has replaced it."""
    # A run on some of a partition's rows must not take the place of one on all of them.
    parts = [" ".join(filter(None, (each.schema, each.selection.standing.label))) for each in entry.schemas]
    measured = [entry.partition, parts] if entry.partition else entry.run
    slot = digest([entry.environment, measured])[:16]
    rivals = [(item.row, item.mark) for item in history if item.mark and item.mark.slot == slot]
    latest = max([entry.order, *(mark.order for _, mark in rivals)])
    start = start_of(entry.partition)
    measured_at = min(timestamp(start), entry.started_at) if start else entry.started_at
    subject = f"partition {entry.partition}" if entry.partition else ", ".join(each.schema for each in entry.schemas)
    subject = ", ".join([subject, *dict.fromkeys(filter(None, (each.selection.label for each in entry.schemas)))])
    verdict = worst(result.verdict for result in entry.schemas)
    wrote = False
    own_counts = total(entry.schemas) if latest == entry.order else []
    scores = _scores(own_counts, is_blocked=not verdict.good)
    for tally in own_counts:
        mark = _Mark(slot, entry.order, tally.dimension, _environment(entry.environment))
        found = [row for row, other in rivals if other == mark]
        # Only the score is put right in an item that exists, since `_refile` decides its title and dimension.
        fields = _fields(tally, scores[tally.dimension], mark, subject, verdict, entry.run, measured_at)
        wanted = {key: fields[key] for key in ("score_percent", "checks_passed", "checks_total")} if found else fields
        wrote |= keep_one(client, "quality-items", owner, found, wanted)
    replaced = [row for row, mark in rivals if mark.order < latest]
    return keep_one(client, "quality-items", owner, replaced, None) or wrote


def _refile(client: OntosClient, history: Sequence[_Item], checked: Sequence[Dimension]) -> bool:
    moves = []
    for item in history:
        filed, own = Dimension(item.row["dimension"]), item.mark.dimension if item.mark else None
        title = (item.row.get("title") or "").removesuffix(_RETIRED)
        if own and own in checked and filed is not own:
            moves.append((item.row["id"], {"dimension": own.value, "title": title}))
        elif filed not in checked:
            moves.append((item.row["id"], {"dimension": checked[-1].value, "title": one_line(title, 230) + _RETIRED}))
    client.each(lambda move: client.update_attachment("quality-items", *move), moves)
    return bool(moves)


def _current_item(status: ContractStatus, tally: Tally, score: float, others: Sequence[_Item]) -> Row | None:
    """Return the item that shows the current status, or None if the latest item already gives this score.

    A later measurement by another tool is left to stand.
    """
    checked_at = max((entry.started_at for entry, _ in status.shown), default="")
    rivals = [item for item in others if item.mark or item.row["measured_at"] <= checked_at]
    latest = max((item.row["measured_at"] for item in rivals), default=None)
    top = [item for item in rivals if item.row["measured_at"] == latest]
    counts = {(item.row["checks_passed"], item.row["checks_total"], item.row["score_percent"]) for item in top}
    if counts == {(tally.passed, tally.total, score)} and all(item.mark for item in top):
        return None
    above = timestamp(parse_moment(latest) + timedelta(seconds=1)) if latest else ""
    mark = _Mark(_CURRENT, "", tally.dimension, _environment(status.environment))
    run = status.deciding_run
    measured_at = max(checked_at, above)
    return _fields(tally, score, mark, "current status", status.verdict, run.run if run else "", measured_at)
