"""The baseline of a table that is checked whole, through each way of starting a run."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from datetime import timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_ontos_dq.cli import main
from airflow_provider_ontos_dq.model.codec import digest
from airflow_provider_ontos_dq.model.overrides import Override
from airflow_provider_ontos_dq.model.periods import utc_text
from airflow_provider_ontos_dq.model.schedule import Schedule
from airflow_provider_ontos_dq.model.spec import EngineKind, Partitioning, RunSpec
from airflow_provider_ontos_dq.runner import main as runner
from airflow_provider_ontos_dq.runner import scheduled
from airflow_provider_ontos_dq.runner.engine import session
from airflow_provider_ontos_dq.state.measured_values import keep_measured_values, with_earlier_values
from airflow_provider_ontos_dq.store.layout import plan_path_from_run
from airflow_provider_ontos_dq.store.opening import open_store
from airflow_provider_ontos_dq.workflow.row_choice import row_filters

from .tables import day, days, own, results, statuses, utc

NAME = "t.rowCountAnomaly"
START = utc("2026-01-05T06:00")


@pytest.fixture
def plan(checker, monkeypatch):
    for module in (session, runner):
        monkeypatch.setattr(module, "spark_session", lambda engine_kind: nullcontext(checker.spark))
    return checker.plan(f"- {{name: t, quality: [{own('{anomaly: rowCount}')}]}}")


def load(folder, size):
    pq.write_table(pa.table({"n": range(size)}), folder / "t.parquet")
    return str(folder / "t.parquet")


class Runs:
    """Runs on one store, each at some hours after `START`."""

    def __init__(self, checker, plan):
        self.checker, self.plan, self.store = checker, plan, open_store(str(checker.folder / "store"))

    def check(self, hours, table, name="t", record=True, **options):
        path = self.checker.folder / f"{name}.parquet"
        pq.write_table(pa.table({"n": range(table)} if isinstance(table, int) else table), path)
        as_of = utc_text(START + timedelta(hours=hours))
        spec = RunSpec("run", self.plan.id, EngineKind.LOCAL, tables={"t": str(path)}, as_of=as_of, **options)
        self.spec = with_earlier_values(spec, self.plan, self.store)
        report, _ = runner.run(self.plan, self.spec, self.checker.spark)
        if record:
            keep_measured_values(self.plan, report, self.store)
        return report

    def repeat(self, report, hours):
        """Record a report as that of runs at other clocks."""
        for hour in hours:
            keep_measured_values(self.plan, replace(report, as_of=utc_text(START + timedelta(hours=hour))), self.store)

    def values(self, hours=1000):
        self.check(hours, 1, record=False)
        return [each.value for series in self.spec.earlier[self.plan.tables[0].key].values() for each in series]

    def files(self):
        return sorted(self.checker.folder.glob("store/baselines/**/*.json"))


def test_the_command_line_builds_a_baseline_that_repeated_failures_do_not_move(plan, tmp_path, capsys):
    def check(size):
        arguments = ["--contract", tmp_path / "shop.yaml", "--table", f"t={load(tmp_path, size)}", "--format", "json"]
        code = main(["check", *map(str, arguments), "--store", str(tmp_path / "store")])
        return code, json.loads(capsys.readouterr().out)["verdict"]

    assert [check(100) for _ in range(6)] == [(0, "warned")] * 5 + [(0, "passed")]
    assert [check(50) for _ in range(8)] == [(1, "failed")] * 8


def test_a_saved_job_that_starts_by_itself_keeps_its_own_baseline(plan, tmp_path, monkeypatch):
    store, verdicts = open_store(str(tmp_path / "store")), []
    store.save_plan(plan)
    for number, size in enumerate([100, 110, 120, 130, 140, 150, 80]):
        spec = RunSpec("", plan.id, EngineKind.LOCAL, plan_path_from_run(plan.id), tables={"t": load(tmp_path, size)})
        store.write("schedules/job.json", Schedule(spec).to_json().encode())
        started = int((START + timedelta(number)).timestamp() * 1000)
        monkeypatch.setattr(sys, "argv", ["", store.location("schedules/job.json"), str(number), str(started)])
        scheduled.main()
        verdicts.append(str(store.load_report(f"scheduled-{number}").verdict))
    assert verdicts == [*["warned"] * 5, "passed", "failed"]


def test_stored_values_know_the_weekday_the_segment_and_the_clock(plan, checker):
    store, split = open_store(str(checker.folder / "store")), Partitioning(split_by=["region"])

    def check(number, **sizes):
        options = {"as_of": utc_text(START + timedelta(number)), "partitioning": split}
        paths = {"t": str(checker.folder / "t.parquet")}
        earlier = with_earlier_values(
            RunSpec("", plan.id, EngineKind.LOCAL, tables=paths, **options), plan, store
        ).earlier
        table = {"region": [region for region, size in sizes.items() for _ in range(size)]}
        return checker.run(plan, {"t": table}, earlier=earlier, **options)

    weekday, weekend = check(0, a=100, b=10), check(0, a=20, b=10)
    for number in range(28):
        report = weekend if number % 7 >= 5 else weekday
        keep_measured_values(plan, replace(report, as_of=utc_text(START + timedelta(number))), store)
    assert statuses(check(28, a=20), NAME) == {"region=a": "failed", "region=b": "failed"}
    assert statuses(check(26, a=20, b=10), NAME) == {"region=a": "passed", "region=b": "passed"}
    assert results(check(3, a=100), NAME)["region=a"].detail.startswith("Too little history: 3 of the 5 earlier runs")


def test_eight_runs_that_record_at_once_keep_eight_values(plan, checker):
    runs, together = Runs(checker, plan), threading.Barrier(8)
    runs.check(0, 100)
    reports = [runs.check(hour, 100 + hour, record=False) for hour in range(1, 9)]

    def record(report):
        together.wait()
        keep_measured_values(plan, report, runs.store)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(record, reports))
    assert runs.values() == list(range(100, 109))
    runs.check(9, 109)
    assert (runs.values(), len(runs.files())) == (list(range(100, 110)), 1)


def test_a_reader_finds_the_entry_that_superseded_the_one_it_listed(plan, checker, monkeypatch):
    runs = Runs(checker, plan)
    runs.check(0, 100)
    other, read = runs.check(1, 101, record=False), runs.store.read

    def read_after_another_run(path):
        monkeypatch.setattr(runs.store, "read", read)
        keep_measured_values(plan, other, runs.store)
        return read(path)

    monkeypatch.setattr(runs.store, "read", read_after_another_run)
    assert runs.values() == [100, 101]


def test_late_repeated_and_future_runs_take_nothing_away(plan, checker):
    runs = Runs(checker, plan)
    first = runs.check(0, 100)
    runs.repeat(first, range(24, 24 * 30, 24))
    runs.check(0, 101)
    runs.repeat(first, [0, 24 * 365 * 50, -24])
    assert runs.values(24 * 30) == [100, 101, *[100] * 29]


def test_an_outage_is_learnt_only_while_it_is_waived(plan, checker):
    runs = Runs(checker, plan)
    runs.repeat(runs.check(0, 1000), range(1, 12))
    assert [runs.check(hour, 10 + hour).verdict for hour in range(12, 22)] == ["failed"] * 10
    assert runs.check(24 * 100, 22, record=False).verdict == "failed"
    waived = runs.check(22, 22, overrides=(Override(NAME, reason="A shop closed", severity="warning"),))
    assert (waived.verdict, runs.check(23, 22).verdict) == ("warned", "failed")
    runs.repeat(waived, range(24, 31))
    assert runs.check(31, 22).verdict == "passed"


def test_each_location_has_its_own_baseline_and_a_date_in_its_path_does_not_count(plan, checker):
    runs = Runs(checker, plan)
    for name, size in (("eu_2026-01-05", 100), ("us_2026-01-05", 1000)):
        first = runs.check(0, size, name)
        assert statuses(first, NAME) == {"": "unchecked"}
        runs.repeat(first, range(1, 6))
    found = [runs.check(6, size, f"{name}_2026-01-06", False).verdict for name in ("eu", "us") for size in (100, 1000)]
    assert found == ["passed", "failed", "failed", "passed"]


def test_days_that_failed_in_earlier_runs_stay_out_until_they_are_mended_or_waived(checker):
    rule = own("{anomaly: rowCount}")
    runs = Runs(
        checker, checker.plan(f"- {{name: t, quality: [{rule}], properties: [{{name: day, partitioned: true}}]}}")
    )

    def check(numbers, low=range(8, 30), record=True, **options):
        table = {"day": [day(number) for number in range(30) for _ in range(20 if number in low else 100)]}
        return results(runs.check(24 * 31, table, "t", record, partitions=days(*numbers), **options), NAME)

    check(range(8, 20))
    check(range(20, 29))
    (outage,) = check([29]).values()
    assert outage.message.endswith("is 20; expected 80 to 120, going by 8 earlier days.")
    (mended,) = check([29], low=(), record=False).values()
    assert mended.detail.endswith("is 100; expected 80 to 120, going by 29 earlier days.")
    check(range(8, 29), overrides=(Override(NAME, reason="A shop closed", severity="warning"),))
    assert [each.status for each in check([29]).values()] == ["passed"]


def test_a_released_baseline_is_taken_over_and_no_mean_lies_in_the_store_in_clear(checker):
    plan = checker.plan(f"- {{name: t, properties: [{{name: pay, quality: [{own('{anomaly: mean}')}]}}]}}")
    runs, (table,) = Runs(checker, plan), plan.tables
    values = [{"at": utc_text(START + timedelta(hours=hour)), "value": 7654321} for hour in range(5)]
    values += [{"at": utc_text(START + timedelta(hours=hour)), "value": 5, "unusual": True} for hour in range(5, 12)]
    released = {"format": 1, "series": {'["mean", "pay", null, null, []]': values}}
    name = digest([None, table.contract_name, "t", "t"])[:32]
    runs.store.write(f"baselines/{name}.json", json.dumps(released).encode())
    assert [runs.check(12 + n, {"pay": [pay]}).verdict for n, pay in enumerate([5, 7654321, 5, 7654321])] == [
        *("failed", "passed") * 2
    ]
    assert len(runs.values()) == 7
    assert not any("7654321" in text for text in [runs.spec.to_json(), *(file.read_text() for file in runs.files())])


@pytest.mark.parametrize(
    "rules",
    [f"quality: [{own('{anomaly: rowCount}')}]", f"properties: [{{name: n, quality: [{own('{anomaly: sum}')}]}}]"],
    ids=["rowCount", "sum"],
)
def test_a_filter_that_is_only_spelled_otherwise_keeps_its_baseline(checker, rules):
    runs = Runs(checker, checker.plan(f"- {{name: t, {rules}}}"))
    runs.repeat(runs.check(0, 1000, where=row_filters({"t": "n>=0 and 'a'<>'A'"})), range(1, 6))

    def verdict(rows, condition):
        return runs.check(7, rows, record=False, where=row_filters({"t": condition})).verdict

    respelled = "`n` >= 0 /* all */ AND 'a' <> 'A'"
    assert (verdict(1000, respelled), verdict(5, respelled)) == ("passed", "failed")
    assert verdict(5, "n>=0 and 'A'<>'a'") == "warned"
