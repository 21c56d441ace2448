"""The ``history`` command, which shows a store's results over time, and ``prune``, which removes old runs."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..model.codec import dump_document
from ..model.schedule import is_scheduled_run
from ..reporting.text import table
from ..store.layout import HISTORY, PLANS, run_folder
from ..wording import counted, listed, printable
from .sources import STORE_HELP, Commands, add_command

if TYPE_CHECKING:
    from ..history.index import History
    from ..history.pruning import OldRun
    from ..history.results import TableState
    from ..history.series import Change, Point

_MAX_DAYS = 36_500


def register(commands: Commands) -> None:
    parser = add_command(commands, "history", "show verdicts, scores and violations over time", _history)
    parser.add_argument("--store", required=True, help=STORE_HELP)
    group = parser.add_argument_group("what to follow (default: everything)")
    group.add_argument("--contract", metavar="ID_OR_NAME")
    group.add_argument("--schema", metavar="NAME")
    group.add_argument("--class", dest="class_iri", metavar="IRI", help="or the IRI's last part")
    group.add_argument("--property", dest="property_iri", metavar="IRI", help="or the IRI's last part")
    group.add_argument("--check", metavar="NAME", help="such as customers.email.pattern")
    group.add_argument("--environment", metavar="NAME")
    group.add_argument("--dag", metavar="DAG_ID")
    group = parser.add_argument_group("output")
    group.add_argument("--last", type=int, default=30, metavar="N", help="the newest N runs (default: %(default)s)")
    group.add_argument("--format", choices=("text", "json"), default="text", help="of standard output (default: text)")
    group.add_argument("--html", metavar="FILE", type=Path, help="also write a page with charts")

    parser = add_command(commands, "prune", "remove the files of old runs, whose samples hold data", _prune)
    parser.add_argument("--store", required=True, help=STORE_HELP)
    parser.add_argument("--older-than", required=True, type=int, metavar="DAYS")
    parser.add_argument("--dry-run", action="store_true", help="say what would be removed, and remove nothing")
    parser.add_argument("--force", action="store_true", help="also remove old runs that may still be needed")
    parser.add_argument("--history", action="store_true", help="also remove old entries that decide no state")


def open_history(root: str) -> History:
    from ..history.index import History
    from .stores import store_from_environment

    store = store_from_environment(root)
    if not any(store.names(folder) for folder in (PLANS, HISTORY)):
        raise InputError(f"{store.root} holds no plans, so it is not a store that was used. Check --store.")
    return History(store)


def _describe_changes(label: str, changes: Sequence[Change]) -> str:
    """Return the label with the first few checks' names, or an empty string if there are none."""
    return f"{label}: {listed([change.check for change in changes], 3)}" if changes else ""


def _history_row(point: Point) -> tuple[str, ...]:
    """Return the cells of one run's line in the history table."""
    entry = point.entry
    waived = [change.check for change in point.waived]
    notes = [
        *(text for load in point.loads or () for text in load.sentences),
        "replaced by a later attempt" if point.replaced else "",
        f"waived: {listed(waived, 3)}" if waived else "",
        "plan changed" if point.plan_changed else "",
        _describe_changes("newly failing", point.newly_failing),
        _describe_changes("recovered", point.recovered),
    ]
    return (
        f"{entry.time:%Y-%m-%d %H:%M}",
        entry.environment or "-",
        entry.extent,
        point.verdict,
        f"{point.score:g}%",
        "?" if point.verdict == "broken" and not point.violations else f"{point.violations:,}",
        "; ".join(note for note in notes if note),
    )


def _state_row(state: TableState) -> tuple[str, ...]:
    """Return the cells of one table's line under the history table."""
    environment, _, name = state.place
    held_back = listed([result.description for result in state.held_back], 3)
    newest = replace(state.newest, holds=state.holds).description
    if any(each.findings for each in state.holds):  # A gate has decided so.
        newest += ", held back"
    return name, environment or "-", state.dag_id or "-", state.verdict, newest, held_back


def _history(options: argparse.Namespace) -> int:
    from ..history.series import HistoryFilter

    if options.last < 1:
        raise InputError("--last takes a number of runs, from 1 up.")
    history_filter = HistoryFilter(**{name: getattr(options, name) for name in vars(HistoryFilter())})
    history, dag_ids = open_history(options.store), None if options.dag is None else [options.dag]
    points, states = history.trend_and_states(history_filter, options.last, dag_ids)
    if history_filter.is_narrow:  # A state is that of all of a table's checks.
        states = []
    if options.format == "json":
        runs, tables = [point.to_json() for point in points], [state.to_json() for state in states]
        print(dump_document({"scope": vars(history_filter), "runs": runs, "tables": tables}, indent=1))
    elif points:
        head = "Started (UTC)", "Environment", "Partition", "Verdict", "Score", "Violations", "What changed"
        print("\n".join([printable(f"History of {history_filter}"), *table([head, *map(_history_row, points)])]))
        if states:
            columns = "Table", "Environment", "DAG", "Verdict", "Slice", "Also held back"
            print("\n".join(["Current state", *table([columns, *map(_state_row, states)])]))
    if options.html:
        from ..reporting.html import encoded, render_history
        from .outputs import write_file

        write_file(options.html, encoded(render_history(history_filter, points)))
    if not points:
        print(printable(f"No run is recorded for {history_filter}."), file=sys.stderr)
    return 0


def _folder_lines(verb: str, run: OldRun, conjunction: str) -> Iterator[str]:
    """Yield a line for each of a run's folders, with any reason why the run may still be needed."""
    when = f" ({run.time:%Y-%m-%d})" if run.time else ""
    reason = f"{conjunction} {run.needed}" if run.needed else ""
    for name in run.folders:
        yield printable(f"{verb} {run_folder(name)}{when}{reason}")


def _prune(options: argparse.Namespace) -> int:
    from ..history import pruning

    if not 0 <= options.older_than <= _MAX_DAYS:
        raise InputError(f"--older-than takes a number of days, from 0 to {_MAX_DAYS:,}.")
    history, now = open_history(options.store), datetime.now(timezone.utc)
    cutoff = now - timedelta(days=options.older_than)
    chosen = pruning.select(history, cutoff, now, options.force)
    verb = "Would remove" if options.dry_run else "Removed"
    for run in chosen.removed:
        if not options.dry_run:
            pruning.remove(history.store, run)
        print(*_folder_lines(verb, run, ", although"), sep="\n")
    for run in chosen.kept:
        print(*_folder_lines("Kept", run, ", as"), sep="\n")
    old = pruning.old_entries(history, cutoff, chosen.kept) if options.history else {}
    if not options.dry_run:
        pruning.forget(history, old)
        pruning.forget_decisions(history.store, cutoff, now)

    entries = f", and the history of {counted(len(old), 'run')}" if options.history else ""
    print(f"{verb} the files of {counted(len(chosen.removed), 'run')}{entries}.")
    if any(run.time for run in chosen.kept):
        print("The runs that were kept may hold samples. --force removes them too.")
    if any(is_scheduled_run(run.folders[0]) for run in chosen.removed):
        days = counted(options.older_than, "day")
        print(f"A DqxCollectOperator with a lookback over {days} would report the removed scheduled runs as broken.")
    print("Plans, runners, schedules, the status for Ontos and the remaining history stay. They hold no rows.")
    return 0
