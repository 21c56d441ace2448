import json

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


def test_a_held_slice_outlives_its_runs_files(shop):
    shop.names(a=None, b="x")
    shop.check("--partition=a")
    shop.check("--partition=b")
    before = shop.held()
    assert shop.run("prune", "--older-than=0", "--force", "--history")[0] == 0
    assert shop.held() == before != []


def test_recheck_needs_a_store(cli):  # noqa: F811
    code, _, err = cli("check", "--recheck")
    assert (code, "Add --store" in err) == (2, True)
