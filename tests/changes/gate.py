"""Repeated runs from the last good one, on Sail, with their marks in a folder."""

from airflow_provider_ontos_dq.model.changes import LAST_GOOD, ChangedSince
from airflow_provider_ontos_dq.model.spec import EngineKind, RunSpec
from airflow_provider_ontos_dq.runner.main import run
from airflow_provider_ontos_dq.state.files import MountedFiles
from airflow_provider_ontos_dq.state.marks import Marks


class Gate:
    """Each schema's table is the folder of its name."""

    def __init__(self, checker, schemas, **options):
        self.checker, self.plan, self.options = checker, checker.plan(schemas), options

    def run(self, start=LAST_GOOD, task="", dag_run_id="", **options):
        folder = self.checker.folder
        tables = {table.schema: str(folder / table.schema) for table in self.plan.tables}
        asked = ChangedSince(start, task, dag_run_id)
        spec = RunSpec(
            "t", self.plan.id, EngineKind.LOCAL, tables=tables, changed_since=asked, **self.options | options
        )
        marks = Marks(MountedFiles(folder / "store"), spec)
        report, _ = run(self.plan, spec, self.checker.spark, marks)
        marks.keep_if_good(report)
        return report

    def check(self, *arguments, **options):
        (result,) = self.run(*arguments, **options).results
        return result
