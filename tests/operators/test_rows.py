"""A load that reads ``gate.rows`` gets exactly what the gate let through. Its SQL runs on Sail."""

import re
from datetime import date

import pyarrow as pa
import pytest
from airflow.providers.common.compat.sdk import task, task_group
from airflow.providers.common.sql.hooks.sql import DbApiHook
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from deltalake import DeltaTable, write_deltalake

from airflow_provider_ontos_dq import DataQualityTaskGroup, Local, Partitioning, Quarantine
from airflow_provider_ontos_dq.decisions.ledger import Ledger
from airflow_provider_ontos_dq.store.folder import FolderStore
from airflow_provider_ontos_dq.testing import simulated
from tests.checking import HEAD, embedded_spark
from tests.world import Step, new_dag

__all__ = ["embedded_spark"]

COLUMNS = "[{name: day, partitioned: true}, {name: v, logicalType: integer, logicalTypeOptions: {minimum: 0}}]"
DAYS = "2026-01-01", "2026-01-02"


class Warehouse(DbApiHook):
    """A connection to Sail, as a driver offers it."""

    conn_name_attr, default_conn_name = "conn_id", "warehouse"
    description, rowcount = [("v",)], -1

    def __init__(self, spark):
        super().__init__()
        self.spark, self.rows = spark, []

    def get_conn(self):
        return self

    cursor = get_conn

    def execute(self, statement, *_):
        self.rows = [list(row) for row in self.spark.sql(statement).collect()]

    def fetchall(self):
        return self.rows

    def close(self):
        """Sail has neither transactions nor a connection to end."""

    commit = close

    def values(self, query):
        self.execute(f"SELECT v FROM ({query}) ORDER BY v")
        return [value for (value,) in self.rows]


class Shop:
    def __init__(self, world, spark):
        self.world, self.warehouse = world, Warehouse(spark)
        self.contract = world.folder / "shop.yaml"
        self.contract.write_text(HEAD + "".join(f"- {{name: {n}, properties: {COLUMNS}}}\n" for n in "ab"))
        self.add("a", (1, "emea", 1), (1, "apac", 2), (2, "emea", 3), (2, "apac", -4), (3, "emea", -5))
        self.add("b", (1, "emea", 11), (1, "apac", 12), (2, "emea", 13), (2, "apac", 14))
        engine = Local(tables={name: world.folder / name for name in "ab"})
        self.arguments = {"contract_files": [self.contract], "engine": engine, "store": world.folder / "store"}

    def add(self, name, *rows):
        table = pa.Table.from_pylist([{"day": date(2026, 1, day), "region": r, "v": v} for day, r, v in rows])
        write_deltalake(self.world.folder / name, table, mode="append")

    def gate(self, **arguments):
        return DataQualityTaskGroup(**self.arguments, poll_interval=0.05, **arguments)

    def loaded(self, run, name="load"):
        return self.warehouse.values(run.xcom(name))


@pytest.fixture
def shop(world, embedded_spark):
    return Shop(world, embedded_spark)


@task
def load(rows, **_):
    return rows


def test_a_sql_operator_reads_the_checked_version_of_the_open_slices_under_the_filter(shop, monkeypatch):
    monkeypatch.setattr(SQLExecuteQueryOperator, "get_db_hook", lambda _: shop.warehouse)
    split = Partitioning(split_by=["region"])
    with new_dag() as dag:
        gate = shop.gate(partition_range=DAYS, partitioning=split, per_partition=True, where={"b": "v <> 11 OR v < 0"})
        statement = f"SELECT v FROM ({gate.rows('a')}) UNION ALL SELECT v FROM (" + gate.rows("b") + ") ORDER BY v"
        gate >> SQLExecuteQueryOperator(task_id="whole", conn_id="warehouse", sql=statement)
        load.partial(rows=gate.rows("a")).expand_kwargs(gate.segments)
    run = shop.world.airflow.start(dag).until("dq.gate", "success")
    shop.add("a", (1, "emea", -9))
    run.finish()
    assert [value for (value,) in run.xcom("whole")] == [1, 2, 3, 12, 13], run.errors
    assert [shop.loaded(run, f"load[{number}]") for number in range(3)] == [[2], [1], [3]]
    assert "unpinned" not in run.xcom("dq.gate", "summary")


def test_nothing_is_selected_unless_the_gate_itself_opens_on_the_current_check(shop):
    with new_dag() as dag:
        gate = shop.gate(partitioned=True)
        load.override(trigger_rule="all_done")(gate.rows("a"))
    run = shop.world.airflow.run(dag, DAYS[0])
    assert shop.loaded(run) == [1, 2]

    run.clear("dq.compile").mark("dq.compile", "failed")
    assert shop.warehouse.get_records(run.finish().xcom("load")) == []
    shop.add("a", (1, "emea", -9))
    run.clear("dq.compile").until("dq.run", "success").mark("dq.gate", "success")
    assert shop.loaded(run.finish()) == [], "Before Airflow 3.4, the gate keeps the first check's XComs"
    assert (shop.loaded(run.clear("dq.gate").finish()), run.states["dq.gate"]) == ([], "failed")


def test_each_table_follows_its_own_gate_and_its_release(shop):
    with new_dag() as dag:
        gate = shop.gate(partitioned=True, per_table=True)
        load.override(task_id="a")(gate.rows("a"))
        load.partial(rows=gate.rows()).expand(table=gate.tables)
    run = shop.world.airflow.run(dag, DAYS[1])
    assert (run.states["a"], shop.loaded(run, "load[0]")) == ("upstream_failed", [13, 14])
    ledger = Ledger(FolderStore(shop.arguments["store"]))
    ledger.release(ledger.held(), "ana", "A refund.")
    assert shop.loaded(run.clear("dq.gate_for_a").finish(), "a") == [-4, 3]


def test_the_gate_says_where_no_version_could_be_pinned(world):
    world.use_real_data()
    with new_dag() as dag:
        load(world.group(files=True).rows())
    run = world.airflow.run(dag)
    assert run.xcom("dq.gate", "summary")["unpinned"] == ["customers"]
    assert "No version could be pinned" in run.xcom("load")


def days_in(query):
    return re.findall(r"2026-01-\d\d", query)


def test_every_way_to_map_gives_each_instance_its_own_day(world):
    with new_dag() as dag:
        gate = world.group(files=True, partition_range=(DAYS[0], "2026-01-03"), per_partition=True, recheck=True)
        Step.partial(task_id="mapped", value=f"{gate.rows()}").expand(params=gate.partitions.map(lambda d: {"d": d}))
        load.partial(rows=gate.rows()).expand(day=gate.partitions, target=["x", "y"])
        task_group(group_id="each")(lambda day: load(gate.rows())).expand(day=gate.partitions)
    run = world.airflow.run(dag)
    names = ["mapped[0]", "mapped[1]", "each.load[0]", "each.load[1]", *(f"load[{number}]" for number in range(4))]
    assert [day[-1] for name in names for day in days_in(run.xcom(name))] == list("13131133"), run.errors


def test_a_load_that_could_start_early_or_load_every_row_several_times_is_refused(world):
    with new_dag() as dag:
        gate = world.group(files=True)
        Step(task_id="early", value=f"{gate.rows()}")
        load.partial(rows=gate.rows()).expand(day=list(DAYS[:1]))
        load.override(task_id="misspelt")(gate.rows("custome}}rs'"))
    errors = world.airflow.run(dag).errors
    assert "may start before it" in errors["early"]
    assert "would load all the rows" in errors["load[0]"]
    assert "It checked: customers" in errors["misspelt"]


def test_a_mended_day_is_selected_with_the_runs_own(world):
    with new_dag() as dag:
        gate = world.group(files=True, recheck=True)
        gate >> Step(task_id="load", value=f"INSERT INTO gold {gate.rows('customers')}")
    world.airflow.run(dag, DAYS[1])
    world.findings = {}
    assert days_in(world.airflow.run(dag, "2026-01-05").xcom("load")) == [DAYS[1], "2026-01-05"]


def test_a_simulated_gate_selects_its_open_slices(world):
    with new_dag() as dag:
        load(world.group(files=True, partition_range=DAYS, per_partition=True).rows("customers"))
    with simulated(slices={DAYS[0]: "failed"}):
        query = world.airflow.run(dag).xcom("load")
    assert query == "SELECT /* SIMULATED: no data was checked. */ * FROM `customers` WHERE `partition` = '2026-01-02'"


def test_with_a_passing_table_a_released_day_is_loaded_by_the_next_job_without_its_bad_rows(shop):
    tables = Quarantine(str(shop.world.folder / "failing"), str(shop.world.folder / "passing"))
    with new_dag() as dag:
        load(shop.gate(partitioned=True, quarantine={"a": tables}).rows("a"))
    run = shop.world.airflow.run(dag, DAYS[1])
    assert "Then clear dq.run" in run.errors["dq.gate"]
    ledger = Ledger(FolderStore(shop.arguments["store"]))
    ledger.release([each for each in ledger.held() if each.at_fault], "ana", "A refund.")
    assert run.clear("dq.gate").finish().states["load"] == "upstream_failed"
    assert shop.loaded(run.clear("dq.run").finish()) == [3], run.errors


@pytest.mark.parametrize("has_passing", [False, True])
def test_a_load_of_whole_days_gets_all_of_one_once_its_held_part_is_mended(shop, has_passing):
    shop.add("b", (4, "emea", 15))
    shop.add("a", (4, "emea", 6))
    passing = {name: Quarantine(passing=str(shop.world.folder / f"{name}_good")) for name in "ab" if has_passing}
    parts = {"partitioning": Partitioning(split_by=["region"]), "per_partition": True, "per_table": True}
    with new_dag() as dag:
        gate = shop.gate(partitioned=True, recheck=True, quarantine=passing, **parts)
        load.partial(rows=f"{gate.rows('a')} UNION ALL {gate.rows('b')}").expand(day=gate.partitions)
        load.override(task_id="parts")(gate.rows("a"))
    first = shop.world.airflow.run(dag, DAYS[1])
    assert (first.xcom("dq.gate"), shop.loaded(first, "parts")) == ([], [3])
    DeltaTable(shop.world.folder / "a").update({"v": "4"}, predicate="v = -4")
    run = shop.world.airflow.run(dag, "2026-01-04")
    assert [shop.loaded(run, name) for name in ("load[0]", "load[1]", "parts")] == [[3, 4, 13, 14], [6, 15], [4, 6]]
