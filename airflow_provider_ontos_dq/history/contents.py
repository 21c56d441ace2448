"""Gives the names by which entries are found unread: those of their files, and those for `store.contents`.

A file's name tells when its run started and whose it is. The last two parts are hashes::

    history/dag-<DAG id>/<time>-<DAG run>-<run>.json
    history/cli/<time>-<DAG run>-<run>.json
"""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime, timezone

from ..model.codec import digest
from ..store.layout import history_folder
from ..wording import short_name
from .entry import Entry

_TIME = "%Y%m%dT%H%M%S%f"


def timestamp(moment: datetime) -> str:
    return moment.astimezone(timezone.utc).strftime(_TIME)


def short_hash(text: str) -> str:
    return digest(text)[:16]


def entry_name(entry: Entry) -> str:
    dag_run = short_hash(entry.task.run_id if entry.task else "")
    return f"{timestamp(entry.time)}-{dag_run}-{short_hash(entry.run)}.json"


def entry_path(entry: Entry) -> str:
    return f"{history_folder(entry.dag_id)}/{entry_name(entry)}"


def run_hash_in(name: str) -> str:
    return name.removesuffix(".json").rpartition("-")[2]


def time_in(name: str) -> datetime | None:
    """Return when the run started, or None for a file that is no entry."""
    try:
        return datetime.strptime(name.partition("-")[0], _TIME).replace(tzinfo=timezone.utc)
    except ValueError:
        return None


def names_in(entries: Iterable[Entry]) -> set[str]:
    """Return every name by which the contracts and classes of some entries can be asked for."""
    kinds = {(table.contract, table.contract_name, table.classes) for entry in entries for table in entry.tables}
    return {name for contract, title, iris in kinds for name in (contract, title, *iris, *map(short_name, iris))}
