"""A store with years of made-up runs, which counts its calls. The benchmark uses it too."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from airflow_provider_ontos_dq.history.contents import entry_path
from airflow_provider_ontos_dq.history.entry import Entry, TaskRef
from airflow_provider_ontos_dq.model.plan import Plan
from airflow_provider_ontos_dq.store.folder import FolderStore
from airflow_provider_ontos_dq.store.layout import report_path
from tests.reporting.made_up import EMAIL, days, report_of, sales_plan

PAGE = 1000
"""The names in one answer of the Files API."""


class CountingStore(FolderStore):
    """Counts the HTTP calls that a volume would take."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.calls: list[str] = []

    def _open(self, path: str) -> Any:
        self.calls.append(path)
        return super()._open(path)

    def write(self, path: str, data: bytes) -> None:
        self.calls.append(path)
        super().write(path, data)

    def names(self, folder: str) -> list[str]:
        found = super().names(folder)
        self.calls += [folder] * max(math.ceil(len(found) / PAGE), 1)
        return found


def plan_of(dag: int) -> Plan:
    """Return the sales example under contracts of this DAG's own."""
    plan = sales_plan()
    contracts = tuple(replace(each, id=f"{each.id}{dag}", name=f"{each.name}{dag}") for each in plan.contracts)
    tables = (
        replace(each, contract=f"{each.contract}{dag}", contract_name=f"{each.contract_name}{dag}")
        for each in plan.tables
    )
    return replace(plan, contracts=contracts, tables=tuple(tables))


def daily_run(plan: Plan, dag: int, day: int) -> tuple[Any, TaskRef]:
    found = {EMAIL: 3} if (day + dag) % 20 == 0 else {}
    report = report_of(plan, day=day, partitions={days(day + 1)[-1]: found}, run=f"run-{dag}-{day}")
    return report, TaskRef(f"dag{dag}", f"scheduled-{day}", "dq.run")


def write_entries(store: FolderStore, dags: int, runs: int) -> None:
    """Write entries with no summaries, as the first release leaves them. Every twentieth run fails."""
    for dag in range(dags):
        plan = plan_of(dag)
        store.save_plan(plan)
        for day in range(runs):
            entry = Entry.of(plan, *daily_run(plan, dag, day))
            store.write(entry_path(entry), entry.to_json().encode())
            store.write(report_path(entry.run), b"{}")
