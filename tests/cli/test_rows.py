"""A failed check's query, pasted into a session of its own, and ``ontos-dq rows`` give the rows that Python picks."""

import contextlib
import json
import shutil
from collections import Counter
from datetime import date, datetime, timedelta, timezone
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from airflow_provider_ontos_dq.cli import main
from airflow_provider_ontos_dq.runner.engine import session
from airflow_provider_ontos_dq.runner.output import row_queries
from tests.checking import embedded_spark  # noqa: F401

CONTRACT = """\
apiVersion: v3.1.0
id: shop
schema:
- name: orders
  quality:
  - {name: past, type: custom, engine: ontos-dq, implementation: {expression: "at <= current_timestamp()"}}
  properties:
  - {name: n, logicalType: integer}
  - {name: id, logicalType: integer, unique: true}
  - {name: day, logicalType: date, partitioned: true, required: true}
  - {name: at, logicalType: timestamp}
  - {name: region, logicalType: string}
  - {name: amount, logicalType: integer, logicalTypeOptions: {minimum: 0}}
  - {name: customer, logicalType: integer, relationships: [{to: customers.id}]}
  - {name: place, logicalType: object, properties: [{name: city, logicalType: string, required: true}]}
  - {name: tags, logicalType: array, items: {logicalType: string, logicalTypeOptions: {maxLength: 3}}}
- name: customers
  properties:
  - {name: id, logicalType: integer}
"""
START, CLOCK = datetime(2026, 3, 1, tzinfo=timezone.utc), datetime(2026, 3, 2, 12, tzinfo=timezone.utc)
ORDERS = [
    {
        "n": n,
        "id": {5: 4, 30: 6, 31: 28}.get(n, n),
        "day": None if n in (13, 14) else date(2026, 3, 1 + n // 24),
        "at": START + timedelta(hours=n),
        "region": ["o'k", "emea", None][n % 3],
        "amount": -731_000 - n if n % 4 == 1 else n,
        "customer": n % 7,
        "place": {"city": None if n % 11 == 0 else "Ulm"},
        "tags": ["a", "secret"] if n % 10 == 2 else ["b"],
    }
    for n in range(72)
]
DAYS = ("--from", "2026-03-01", "--to", "2026-03-02")
AMOUNT = "orders.amount.minimum"


def on_day(row, partition):
    return str(row["day"]) == partition


def failing(name, rows, compared):
    keys = Counter(row["id"] for row in compared)
    fails = {
        AMOUNT: lambda row: row["amount"] < 0,
        "orders.id.unique": lambda row: keys[row["id"]] > 1,
        "orders.day.required": lambda row: row["day"] is None,
        "orders.customer.relationships": lambda row: row["customer"] > 4,
        "orders.place.city.required": lambda row: row["place"]["city"] is None,
        "orders.tags.maxLength": lambda row: "secret" in row["tags"],
        "orders.past": lambda row: row["at"] > CLOCK,
    }[name]
    return [row["n"] for row in rows if fails(row)]


class Shop:
    def __init__(self, folder, capsys, spark):
        self.folder, self.capsys, self.spark = folder, capsys, spark
        self.store, self.out = folder / "store", folder / "out.parquet"
        self.tables = {"orders": folder / "orders", "customers": folder / "customers"}
        (folder / "shop.yaml").write_text(CONTRACT)
        write_deltalake(
            self.tables["orders"], pa.Table.from_pylist(ORDERS), configuration={"delta.enableChangeDataFeed": "true"}
        )
        write_deltalake(self.tables["customers"], pa.table({"id": range(5)}))

    def call(self, *arguments):
        code = main(list(map(str, arguments)))
        return SimpleNamespace(code=code, **self.capsys.readouterr()._asdict())

    def check(self, *flags):
        tables = [f"--table={name}={path}" for name, path in self.tables.items()]
        sources = ("--contract", self.folder / "shop.yaml", *tables, "--as-of", CLOCK.isoformat())
        done = self.call("check", *sources, "--store", self.store, "--format", "json", *flags)
        assert done.code in (0, 1), done.err
        self.report = json.loads(done.out)
        results = self.report["results"]
        return [(result, check) for result in results for check in result["checks"] if check["status"] == "failed"]

    def pasted(self, query, zone="UTC"):
        self.spark.conf.set("spark.sql.session.timeZone", zone)
        try:
            rows = self.spark.sql(query).toArrow()
        finally:
            self.spark.conf.set("spark.sql.session.timeZone", "UTC")
        assert sorted(rows.column_names) == sorted(self.columns)
        return sorted(map(int, rows["n"].to_pylist()))

    columns = tuple(ORDERS[0])

    def rows(self, name, *flags):
        done = self.call("rows", "--store", self.store, "--check", name, "--out", self.out, *flags)
        assert done.code == 0, done.err
        rows = pq.read_table(self.out)
        assert sorted(rows.column_names) == sorted(self.columns)
        return sorted(map(int, rows["n"].to_pylist()))

    def refusal(self, name, *flags):
        done = self.call("rows", "--store", self.store, "--check", name, "--out", self.out, *flags)
        assert (done.code, self.out.exists(), "Traceback" in done.err) == (2, False, False)
        return done.err

    def declare(self, properties, table):
        contract = f"apiVersion: v3.1.0\nid: shop\nschema:\n- name: orders\n  properties: {json.dumps(properties)}\n"
        (self.folder / "shop.yaml").write_text(contract)
        self.tables, self.columns = {"orders": table}, [each["name"] for each in properties]


@pytest.fixture
def shop(tmp_path, capsys, monkeypatch, embedded_spark):  # noqa: F811
    monkeypatch.setattr(session, "spark_session", lambda engine_kind: contextlib.nullcontext(embedded_spark))
    return Shop(tmp_path, capsys, embedded_spark)


@pytest.mark.parametrize(
    "flags",
    [(), DAYS, (*DAYS, "--unique-in-partition", "--split-by", "region", "--where", "orders=n <> 9")],
    ids=["whole", "days", "segments"],
)
def test_each_kind_of_check_gives_its_rows_after_the_tables_have_moved_on(shop, flags):
    failures = shop.check(*flags)
    write_deltalake(shop.tables["orders"], pa.Table.from_pylist(ORDERS[:20]), mode="overwrite")
    write_deltalake(shop.tables["customers"], pa.table({"id": [5, 6]}), mode="append")
    chosen = [row for row in ORDERS if row["n"] != 9 or "--where" not in flags]
    everywhere = {}
    for result, check in failures:
        partition = [row for row in chosen if not flags or on_day(row, result["partition"])]
        rows = [row for row in partition if (result.get("segment") or row)["region"] == row["region"]]
        rows += [row for row in chosen if flags and not row["day"] and check["name"] == "orders.day.required"]
        expected = failing(check["name"], rows, partition if "--unique-in-partition" in flags else chosen)
        assert (shop.pasted(check["query"]), check["violations"]) == (expected, len(expected)), check["query"]
        assert "-7310" not in check["query"]
        assert "secret" not in check["query"]
        everywhere.setdefault(check["name"], set()).update(expected)
    assert len(everywhere) == 7
    for name, expected in everywhere.items():
        assert shop.rows(name) == sorted(expected), name


@pytest.mark.parametrize(
    "flags",
    [
        ("--grain", "hour", "--from", "2026-03-01T06", "--to", "2026-03-01T16"),
        ("--window", "2026-03-01T06:00", "2026-03-01T17:00"),
    ],
    ids=["hours", "window"],
)
def test_hours_and_windows_are_the_same_in_any_zone_of_the_session(shop, flags):
    zone = ZoneInfo("Asia/Kolkata")
    failures = shop.check(*flags, "--partition-column", "at", "--timezone", zone.key)
    inside = [row for row in ORDERS if 6 <= row["at"].astimezone(zone).hour < 17 and row["n"] < 18]
    for name in (AMOUNT, "orders.id.unique"):
        found = [n for _, c in failures if c["name"] == name for n in shop.pasted(c["query"], "America/New_York")]
        assert sorted(found) == shop.rows(name) == failing(name, inside, ORDERS) != []


def test_rows_in_no_partition(shop):
    days = ["2026-03-01", None, "soon", "2026-03-02"]
    pq.write_table(pa.table({"n": range(4), "day": days}), path := shop.folder / "o.parquet")
    shop.declare([{"name": "n"}, {"name": "day", "physicalType": "date", "partitioned": True}], path)
    queries = [check["query"] for _, check in shop.check(*DAYS) if check["name"] == "orders.inPartition"]
    assert list(map(shop.pasted, queries)) == [[1, 2], [1, 2]]
    assert shop.rows("orders.inPartition") == [1, 2]


@pytest.mark.parametrize("since", ["orders=0", "last_good"])
def test_changed_rows(shop, since):
    if since == "last_good":
        DeltaTable(shop.tables["orders"]).delete("amount < 0")
        properties = [{"name": name} for name in shop.columns]
        properties[5] |= {"logicalType": "integer", "logicalTypeOptions": {"minimum": 0}}
        shop.declare(properties, shop.tables["orders"])
        assert shop.check("--changed-since", since) == []
    more = [ORDERS[1], ORDERS[1], ORDERS[2], {**ORDERS[5], "n": 100}]
    write_deltalake(shop.tables["orders"], pa.Table.from_pylist(more), mode="append")
    ((result, check),) = [each for each in shop.check("--changed-since", since) if each[1]["name"] == AMOUNT]
    assert (result["rows"], check["violations"]) == (4, 3)
    assert shop.pasted(check["query"]) == shop.rows(AMOUNT) == [1, 1, 100]


@pytest.mark.parametrize("layout", ["file", "folders", "csv"])
def test_files_with_no_version_are_read_as_they_are_until_they_change(shop, layout):
    path = shop.folder / {"file": "o.parquet", "folders": "o", "csv": "o.csv"}[layout]

    def write(amounts):
        rows = pa.table({"n": range(len(amounts)), "amount": amounts})
        if layout == "csv":
            path.write_text("n,amount\n" + "".join(f"{n},{amount}\n" for n, amount in enumerate(amounts)))
        elif layout == "file":
            pq.write_table(rows, path)
        else:
            shutil.rmtree(path, ignore_errors=True)
            pq.write_to_dataset(rows, path, partition_cols=["amount"])

    amount = {"name": "amount", "logicalType": "integer", "logicalTypeOptions": {"minimum": 10}}
    shop.declare([{"name": "n"}, amount], path)
    write([9, 100, 2])
    ((_, check),) = shop.check()
    assert check["query"].startswith("/* No version could be pinned")
    assert shop.pasted(check["query"]) == shop.rows(AMOUNT) == [0, 2]
    assert "is a checked table" in shop.call("rows", "--store", shop.store, "--check", AMOUNT, "--out", path).err
    shop.out.unlink()
    write([19, 100, 2])
    assert "has changed since the run: it had 3 rows with 2 failing, and now has 3 with 1" in shop.refusal(AMOUNT)
    path.rename(shop.folder / "gone")
    assert "there is no file or folder" in shop.refusal(AMOUNT)


def test_what_has_no_rows_is_refused_with_the_reason(shop):
    assert "has no run in its history" in shop.refusal(AMOUNT)
    (shop.folder / "shop.yaml").write_text(CONTRACT + "  quality: [{metric: rowCount, mustBe: 9}]\n")
    shop.check("--partition", "2026-03-01")
    first = shop.report["run"]
    assert f"Checks with failing rows: {AMOUNT}" in shop.refusal("orders.amount.minimal")
    assert "judges the table as a whole" in shop.refusal("customers.rowCount")
    assert "it is passed" in shop.refusal("orders.past")
    assert "has no report of run other" in shop.refusal(AMOUNT, "--run", "other")
    assert "was on the local engine" in shop.refusal(AMOUNT, "--cluster-id", "c")
    shop.check("--partition", "2026-03-03")
    assert (shop.rows(AMOUNT)[0], shop.rows(f"shop/{AMOUNT}", "--run", first)[0]) == (49, 1)
    shop.out.unlink()
    del shop.report["versions"]
    (shop.store / "runs" / shop.report["run"] / "report.json").write_text(json.dumps(shop.report))
    assert "of an earlier version" in shop.refusal(AMOUNT)


def test_queries_stay_within_their_budget_and_the_command_still_gives_every_row(shop, monkeypatch):
    monkeypatch.setattr(row_queries, "ALL_QUERIES", 6000)
    monkeypatch.setattr(row_queries, "LONGEST_QUERY", 600)
    failures = shop.check(
        "--grain", "hour", "--partition-column", "at", "--from", "2026-03-01T00", "--to", "2026-03-03T23"
    )
    lengths = [len(check.get("query", "")) for _, check in failures]
    assert max(lengths) <= 600
    assert 0 < sum(lengths) <= 3000
    assert all(row_queries.NO_QUERY in result["notes"] for result, check in failures if "query" not in check)
    has_query = ["query" in check for _, check in failures if check["name"] == AMOUNT]
    assert has_query == sorted(has_query)
    assert set(has_query) == {False, True}
    assert shop.rows(AMOUNT) == failing(AMOUNT, ORDERS, ORDERS)


SHAPES = """
@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix ex: <https://example.com/> .
ex:OrderShape sh:targetClass ex:Order ;
  sh:property [ sh:path (ex:buyer ex:country) ; sh:in ("DE") ] , [ sh:path ex:code ; sh:in (CODES) ] .
"""
LINKED = """\
apiVersion: v3.1.0
id: shop
schema:
- name: orders
  authoritativeDefinitions: [{type: &a "http://databricks.com/ontology/uc/semanticAssignment", url: "https://example.com/Order"}]
  properties:
  - {name: n}
  - {name: code, logicalType: string, authoritativeDefinitions: [{type: *a, url: "https://example.com/code"}]}
  - name: buyers
    logicalType: array
    items: {logicalType: integer, unique: true, relationships: [{to: customers.id}]}
    authoritativeDefinitions: [{type: *a, url: "https://example.com/buyer"}]
- name: customers
  properties:
  - {name: id, logicalType: integer}
  - {name: country, logicalType: string, authoritativeDefinitions: [{type: *a, url: "https://example.com/country"}]}
"""


def test_arrays_that_lead_to_another_table_and_a_vocabulary_too_long_to_paste(shop):
    (shop.folder / "shop.yaml").write_text(LINKED)
    codes = " ".join(f'"{n:060}"' for n in range(2000))
    (shapes := shop.folder / "shapes.ttl").write_text(SHAPES.replace("CODES", codes))
    orders = {"n": range(4), "code": [f"{1:060}", "x", None, "y"], "buyers": [[1], [2, 3], [1, 9], None]}
    shop.columns = list(orders)
    for name, table in {"orders": orders, "customers": {"id": [1, 2, 3], "country": ["DE", "FR", "FR"]}}.items():
        write_deltalake(shop.tables[name], pa.table(table), mode="overwrite", schema_mode="overwrite")
    failures = shop.check("--shapes", shapes)
    found = {c["name"]: ("query" in c and shop.pasted(c["query"]), shop.rows(c["name"])) for _, c in failures}
    assert sorted(found.values(), key=str) == [(False, [1, 3]), ([0, 2], [0, 2]), ([1], [1]), ([2], [2])]
    assert row_queries.NO_QUERY in failures[0][0]["notes"]


def test_what_the_engine_would_misread_in_parquet_files(shop):
    at = pa.array([START] * 3, pa.timestamp("ns", "UTC"))
    rows = pa.table({"n": range(3), "at": at, "amount": [1.0, float("nan"), 2.0], "size": [1, 1, None]})
    pq.write_to_dataset(rows, path := shop.folder / "o", partition_cols=["size"])
    amount = {"name": "amount", "logicalType": "number", "logicalTypeOptions": {"maximum": 10}}
    size = {"name": "size", "logicalType": "integer", "required": True}
    shop.declare([{"name": "n"}, {"name": "at"}, amount, size], path)
    found = {check["name"]: (shop.pasted(check["query"]), shop.rows(check["name"])) for _, check in shop.check()}
    assert found == {"orders.amount.maximum": ([1], [1]), "orders.size.required": ([2], [2])}
