import json
import subprocess
import sys
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from airflow_provider_ontos_dq.cli import main
from tests.doubles.ontos import OntosDouble

SALES = Path(__file__).parents[2] / "example_dags/sales"
SHAPES = ["--shapes", str(SALES / "shapes.ttl")]
CUSTOMERS = [*SHAPES, "--contract", str(SALES / "customers.odcs.yaml")]
BOTH = [*CUSTOMERS, "--contract", str(SALES / "orders.odcs.yaml")]


@pytest.fixture
def table(tmp_path):
    """A clean day, a day with a warning, and a day with an error."""
    columns = {
        "customer_id": ["C1", "C2", "C3"],
        "name": ["Ann", "Bo", "Cy"],
        "email": ["a@example.com", "b@example.com", "nobody"],
        "tier": ["gold", "tin", "gold"],
        "signup_date": [date(2026, 1, day) for day in (1, 2, 3)],
    }
    pq.write_table(pa.table(columns), tmp_path / "customers.parquet")
    return ["--table", f"customers={tmp_path / 'customers.parquet'}"]


@pytest.fixture
def cli(capsys):
    return lambda *arguments: (main([str(argument) for argument in arguments]), *capsys.readouterr())


@pytest.mark.parametrize(
    ("day", "code", "verdict"), [(1, 0, "passed"), (2, 0, "warned"), (3, 1, "failed"), (4, 1, "failed")]
)
def test_the_exit_code_follows_the_verdict(cli, table, day, code, verdict):
    found, out, _ = cli("check", *CUSTOMERS, *table, "--partition", f"2026-01-0{day}")
    assert (found, out.splitlines()[0]) == (code, f"Verdict: {verdict}")


@pytest.mark.parametrize(
    ("flags", "failed"),
    [
        ([], ["a", "b"]),
        (["--unique-in-table"], ["a", "b"]),
        (["--unique-in-partition"], []),
        (["--unique-in-partition", "a"], ["b"]),
    ],
)
def test_keys_may_repeat_between_the_partitions_of_the_tables_that_are_named(cli, tmp_path, flags, failed):
    columns = [{"name": "id", "primaryKey": True}, {"name": "day", "partitioned": True}]
    pq.write_table(pa.table({"id": [1, 1], "day": [date(2026, 1, 1), date(2026, 1, 2)]}), tmp_path / "t.parquet")
    tables = [f"--table={name}={tmp_path}/t.parquet" for name in "ab"]
    contract = contract_of(tmp_path, [{"name": name, "properties": columns} for name in "ab"])
    _, out, _ = cli("check", *contract, *tables, *flags, "--partition=2026-01-01", "--format=json")
    assert [each["schema"] for each in json.loads(out)["results"] if each["verdict"] == "failed"] == failed


@pytest.mark.parametrize(
    ("flags", "codes"), [([], [1, 0]), (["--fail-on-unchecked"], [1, 1]), (["--no-fail-on-unchecked"], [0, 0])]
)
def test_which_unchecked_rules_fail(cli, table, tmp_path, flags, codes):
    def code(severity):
        rule = {"type": "custom", "engine": "soda", "implementation": "checks: []", "severity": severity}
        schema = {"name": "customers", "properties": [{"name": "name", "required": True}], "quality": [rule]}
        return cli("check", *contract_of(tmp_path, [schema]), *table, *flags)[0]

    assert [code("error"), code("warning")] == codes


def contract_of(folder, schemas):
    head = {"apiVersion": "v3.1.0", "kind": "DataContract", "id": "shop", "version": "1.0.0", "status": "active"}
    (folder / "shop.yaml").write_text(json.dumps({**head, "schema": schemas}))
    return ["--contract", folder / "shop.yaml"]


def test_a_partition_adds_to_a_range(cli, table):
    rows = ["--partition=2026-01-03", "--from=2026-01-01", "--to=2026-01-02", "--format=json"]
    code, out, _ = cli("check", *CUSTOMERS, *table, *rows)
    assert (code, len(json.loads(out)["results"])) == (1, 3)


def test_the_installed_command_prints_only_the_report_and_imports_no_airflow(table):
    command = [sys.executable, "-X", "importtime", Path(sys.executable).with_name("ontos-dq"), "check", *CUSTOMERS]
    done = subprocess.run(
        [*command, *table, "--from", "2026-01-02", "--to", "2026-01-03", "--format", "json"],
        capture_output=True,
        text=True,
    )
    report = json.loads(done.stdout)
    assert (done.returncode, report["format"], report["verdict"], report["unchecked"]) == (1, 1, "failed", [])
    assert [(r["schema"], r["partition"], r["rows"], r["verdict"]) for r in report["results"]] == [
        ("customers", "2026-01-02", 1, "warned"),
        ("customers", "2026-01-03", 1, "failed"),
    ]
    (failed,) = [check for check in report["results"][1]["checks"] if check["status"] == "failed"]
    expected = {"name": "customers.email.pattern", "column": "email", "constraint": "sh:pattern", "violations": 1}
    assert failed.items() >= {**expected, "severity": "error"}.items()
    assert "airflow.sdk" not in done.stderr


def test_it_runs_from_a_one_line_program(table):
    program = "import sys; from airflow_provider_ontos_dq.cli import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", program, "check", *CUSTOMERS, *table], capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()[:1]) == (1, ["Verdict: failed"])


def test_output_is_utf8_in_any_locale(tmp_path):
    (tmp_path / "c.yaml").write_text("id: c\nschema: [{name: Köln, properties: [{name: a, required: true}]}]", "utf-8")
    command = [Path(sys.executable).with_name("ontos-dq"), "compile", "--contract", tmp_path / "c.yaml"]
    done = subprocess.run(command, capture_output=True, env={"PYTHONIOENCODING": "ascii"}, check=True)
    assert yaml.safe_load(done.stdout)[0]["name"] == "Köln.a.required"


def test_sample_values_are_printed_only_on_request(cli, table):
    assert "tin" not in cli("check", *CUSTOMERS, *table)[1]
    assert "tier = 'tin'" in cli("check", *CUSTOMERS, *table, "--show-samples")[1]


def test_a_stored_plan_runs_again(cli, table, tmp_path):
    first = json.loads(cli("check", *CUSTOMERS, *table, "--store", tmp_path / "store", "--format", "json")[1])
    again = json.loads(cli("check", "--plan", tmp_path / "store/plans" / first["plan"], *table, "--format", "json")[1])
    assert (again["plan"], again["results"]) == (first["plan"], first["results"])
    assert json.loads((tmp_path / "store/runs" / first["run"] / "report.json").read_text()) == first


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["check"], "Nothing is selected"),
        (["check", "--contract", "gone.yaml"], "Cannot read gone.yaml"),
        (["check", "--contract", SALES / "shapes.ttl"], "shapes.ttl"),
        (["check", *CUSTOMERS, "--table", "customers"], "write it as NAME=VALUE"),
        (["check", *CUSTOMERS, "--table", "customers=gone"], "there is no file or folder"),
        (["check", *CUSTOMERS, "--from", "2026-01-02"], "Give two dates"),
        (["check", *CUSTOMERS, "--from", "2026-01-02", "--to", "2026-01-01"], "Swap the two"),
        (["check", *CUSTOMERS, "--from", "1026-01-02", "--to", "2026-01-01"], "more than the limit"),
        (["check", *CUSTOMERS, "--partition", ""], "--partition is empty"),
        (["check", *CUSTOMERS, "--plan", "plan.json"], "either --plan or sources"),
        (["check", "--plan", "plan.json", "--no-extra-columns"], "sources, such as --no-extra-columns"),
        (["check", "--plan", "plan.json", "--class", "urn:x"], "sources, such as --class"),
        (["check", *CUSTOMERS, "--table", "customers=~no-such-user/a"], "no known home folder"),
        (["check", *CUSTOMERS, "--table", "customers=a", "--table", "Customers/customers=b"], "two different paths"),
        (["compile", *CUSTOMERS], "Choose an environment, one of: dev, prod"),
        (["compile", *CUSTOMERS, "--environment", "qa"], "no server for the environment 'qa'"),
        (["compile", *BOTH, "--environment", "dev"], "Choose one with --schema"),
        (["compile", *BOTH, "--environment", "dev", "--schema", "order"], "The schemas are: customers, orders"),
        (["compile", *CUSTOMERS, "--column-name", "customers.mail=x"], "'customers.mail', which is no property"),
        (["compile", *CUSTOMERS, "--table-name", "customer=a.b.c"], "'customer', which is no schema"),
        (["compile", *CUSTOMERS, "--class", "urn:x"], "No table is assigned to the class urn:x"),
        (["compile", "--ontos-contract", "Customers"], "no Ontos is given"),
    ],
)
def test_bad_input_exits_with_2_and_says_what_to_do(cli, arguments, complaint):
    code, out, err = cli(*arguments)
    assert code == 2
    assert complaint in out + err
    assert "Traceback" not in err


@pytest.mark.parametrize("flag", ["--schema", "--environment", "--from", "--partition-column"])
def test_a_flag_that_takes_one_value_does_not_drop_the_first_of_two(cli, capsys, flag):
    with pytest.raises(SystemExit, match="2"):
        cli("check", *BOTH, flag, "customers", flag, "orders")
    assert f"{flag}: is given twice" in capsys.readouterr().err


def test_compile_prints_one_tables_rules_under_the_users_own_names(cli):
    names = ["--table-name", "orders=old_orders", "--column-name", "orders.status=state"]
    code, out, _ = cli("compile", *BOTH, "--environment", "dev", "--schema", "Orders/orders", *names)
    rules = {rule["name"]: rule["check"] for rule in yaml.safe_load(out)}
    assert code == 0
    assert out.startswith("# DQX checks for dev.sales.old_orders")
    assert rules["orders.state.in"]["arguments"] == {
        "column": "state",
        "allowed": ["'placed'", "'shipped'", "'returned'"],
    }


def test_compile_writes_a_plan_and_a_file_for_each_table(cli, tmp_path):
    assert cli("compile", *BOTH, "--environment", "prod", "--out", tmp_path / "out")[:2] == (0, "")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["customers.yml", "orders.yml", "plan.json"]


def test_a_contract_that_no_shape_reaches_fails_in_stock_dqx_too(cli, tmp_path):
    (tmp_path / "other.ttl").write_text("<urn:a> a <urn:b> .")
    code, out, err = cli("compile", "--shapes", tmp_path / "other.ttl", *CUSTOMERS[2:], "--environment", "prod")
    assert code == 2
    assert "No shape reaches the contract Customers" in err
    assert [(rule["criticality"], rule["check"]["arguments"]["expression"]) for rule in yaml.safe_load(out)] == [
        ("error", "false")
    ]


def test_a_class_selects_its_table_from_ontos(cli, table, monkeypatch):
    with OntosDouble() as ontos:
        ontos.add_model(SALES / "shapes.ttl")
        for name in ("customers", "orders"):
            ontos.add_contract(SALES / f"{name}.odcs.yaml")
        source = ["--ontos", ontos.url, "--class", "https://example.com/sales#Customer", "--environment", "prod"]
        monkeypatch.setenv("ONTOS_TOKEN", ontos.token)
        code, out, _ = cli("check", *source, *table)
        monkeypatch.setenv("ONTOS_TOKEN", "s3cret")
        refused = cli("check", *source, *table)
    assert code == 1
    assert "FAILED  main.sales.customers" in out
    assert refused[0] == 2
    assert "s3cret" not in refused[2]


@pytest.mark.parametrize("flag", ["--html", "--junit"])
def test_a_report_never_overwrites_an_input(cli, table, tmp_path, flag):
    shapes = tmp_path / "more.ttl"
    shapes.write_text("<urn:a> <urn:b> <urn:c> .")
    for path in (tmp_path / "customers.parquet", shapes):
        before = path.read_bytes()
        code, _, err = cli("check", *CUSTOMERS, "--shapes", shapes, *table, flag, tmp_path / "x" / ".." / path.name)
        assert (code, path.read_bytes()) == (2, before)
        assert "which is an input" in err


def test_shapes_that_reach_no_table_are_named(cli, table):
    assert "reach none of these tables (1): https://example.com/sales#OrderShape" in cli("check", *CUSTOMERS, *table)[2]
