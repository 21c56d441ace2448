import json
import shutil
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from .test_check import cli, contract_of  # noqa: F401


@pytest.fixture
def shop(cli, tmp_path):  # noqa: F811
    class Shop:
        def names(self, **by_day):
            pq.write_table(pa.table({"day": list(by_day), "name": list(by_day.values())}), tmp_path / "t.parquet")

        def run(self, *arguments):
            return cli(*arguments, "--store", tmp_path / "store")

        def check(self, *flags):
            columns = [{"name": "day", "partitioned": True}, {"name": "name", "required": True}]
            contract = contract_of(tmp_path, [{"name": "t", "properties": columns}])
            return self.run("check", *contract, f"--table=t={tmp_path}/t.parquet", *flags)

        def held(self, key="held"):
            return json.loads(self.run("held", "--format=json")[1])[key]

    return Shop()


def test_held_days_are_mended_released_or_dismissed_and_offered_once(shop, monkeypatch):
    monkeypatch.setenv("LOGNAME", "ann")
    shop.names(a=None, b=None, c=None, d="x", e="x")
    code, out, _ = shop.check("--partition=a", "--partition=b", "--partition=c")
    assert (code, out.splitlines()[-1]) == (1, "May be loaded: nothing")
    assert [(e["schema"], e["partition"], e["segment"]) for e in shop.held()] == [("t", day, None) for day in "abc"]

    code, _, err = shop.run("release", "--schema=t", "--reason=known")
    assert (code, "only these are held back: a, b" in err) == (2, True)
    assert shop.run("release", "--schema=t", "--partition=b", "--reason=known")[0] == 0
    assert [(e["partition"], e["release"]["who"]) for e in shop.held("released")] == [("b", "ann")]
    assert "Released by ann" in shop.run("held")[1]

    shop.names(a="x", b=None, c=None, d="x", e="x")
    code, out, _ = shop.check("--partition=d", "--recheck", "--format=json")
    assert (code, json.loads(out)["verdict"], json.loads(out)["may_be_loaded"]) == (0, "failed", ["a", "b", "d"])
    code, out, _ = shop.check("--partition=e", "--recheck")
    assert (code, out.splitlines()[-1]) == (0, "May be loaded: e")

    assert [each["partition"] for each in shop.held()] == ["c"]
    assert shop.run("release", "--schema=t", "--partition=c", "--reason=lost", "--dismiss")[0] == 0
    assert shop.run("held")[1] == "Nothing is held back.\n"


@pytest.mark.parametrize(
    ("first", "second", "offered"),
    [
        ("--partition 2026-01-01 --timezone Asia/Tokyo", "--partition 2026-01-02 --timezone Asia/Tokyo", 2),
        ("--partition 2026-01-01T03 --grain hour", "--partition 2026-01-02T03 --grain hour", 2),
        ("--partition 2026-01-01T03 --grain hour", "--partition 2026-01-02", 1),
        ("--partition 2026-01-01 --split-by kind", "--partition 2026-01-02 --split-by kind --where t=kind>0", 2),
        ("--window 2026-01-01 2026-01-02", "--window 2026-01-02 2026-01-03", 2),
        ("--window 2026-01-01 2026-01-02", "--window 2026-01-01T01:00 2026-01-03", 2),
    ],
)
def test_a_mended_slice_is_offered_by_a_run_that_cuts_the_table_alike(shop, tmp_path, first, second, offered):
    def write(name):
        times = [datetime.fromisoformat(f"2026-01-0{day}T03:00+00:00") for day in (1, 2)]
        pq.write_table(pa.table({"day": times, "name": [name, "x"], "kind": [1, 1]}), tmp_path / "t.parquet")

    write(None)
    assert shop.check(*first.split())[0] == 1
    write("x")
    code, out, err = shop.check(*second.split(), "--recheck", "--format=json")
    assert code == 0, err
    assert (len(json.loads(out)["may_be_loaded"]), len(shop.held())) == (offered, 2 - offered)


def test_a_held_slice_outlives_its_runs_files(shop):
    shop.names(a=None, b="x")
    shop.check("--partition=a")
    shop.check("--partition=b")
    before = shop.held()
    assert shop.run("prune", "--older-than=0", "--force", "--history")[0] == 0
    assert shop.held() == before != []


def test_a_run_with_no_decision_is_listed_by_its_verdict_and_can_only_be_dismissed(shop, tmp_path):
    shop.names(a=None)
    shop.check("--partition=a")
    for folder in (tmp_path / "store/gates", *tmp_path.glob("store/runs/*/decisions")):
        shutil.rmtree(folder)
    assert [each["partition"] for each in shop.held()] == ["a"]
    flags = "release", "--schema=t", "--partition=a", "--reason=old"
    assert "of an earlier version" in shop.run(*flags)[2]
    assert (shop.run(*flags, "--dismiss")[0], shop.held()) == (0, [])


def test_recheck_needs_a_store(cli):  # noqa: F811
    code, _, err = cli("check", "--recheck")
    assert (code, "Add --store" in err) == (2, True)
