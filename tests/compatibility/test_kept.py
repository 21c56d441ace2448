"""Marks, baselines, quarantine tables and the results table of a release are still ours, and are still used."""

import pytest
from deltalake import DeltaTable

from . import kept
from .samples import RELEASES


@pytest.fixture(params=[each for each in RELEASES if (each / "kept").exists()], ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture
def upgraded(release, site):
    kept.restore(site, release / "kept")
    return site


def ids(site, table):
    return sorted(DeltaTable(site.folder / "kept" / table).to_pyarrow_table()["id"].to_pylist())


def anomaly(report):
    (check,) = [check for check in report["results"][0]["checks"] if "expected" in check]
    return check


def test_the_next_run_starts_from_the_mark(upgraded):
    kept.add_readings(upgraded, "2026-01-03", range(101, 103))
    (result,) = kept.check(upgraded, "--changed-since last_good --as-of 2026-01-03T09:00:00Z")["results"]
    assert (result["verdict"], result["rows"]) == ("passed", 2)


@pytest.mark.parametrize(("rows", "status"), [(101, "passed"), (10, "failed")])
def test_the_baseline_judges_the_next_run(upgraded, rows, status):
    kept.add_readings(upgraded, "2026-01-01", range(rows), mode="overwrite")
    assert anomaly(kept.check(upgraded, "--as-of 2026-01-03T09:00:00Z"))["status"] == status


def test_its_tables_take_another_day_and_lose_no_row(upgraded):
    results = upgraded.folder / "kept/results"
    released = DeltaTable(results).to_pyarrow_table().to_pylist()
    names_runs = "dq_run" in DeltaTable(upgraded.folder / "kept/failing").schema().to_arrow().names
    kept.add_readings(upgraded, "2026-01-03", range(100, 150))
    assert kept.check(upgraded, f"--partition 2026-01-03 {kept.WRITING}")["verdict"] == "warned"

    assert ids(upgraded, "failing") == list(range(0, 150, 10))
    assert ids(upgraded, "passing") == [n for n in range(150) if n % 10]
    failing = DeltaTable(upgraded.folder / "kept/failing").to_pyarrow_table().to_pylist()
    assert {(row["id"] >= 100, bool(row["dq_run"]), bool(row["dq_checked_at"])) for row in failing} == {
        (False, names_runs, names_runs),
        (True, True, True),
    }
    stored = DeltaTable(results).to_pyarrow_table().select(list(released[0])).to_pylist()
    assert ([row for row in released if row not in stored], len(stored)) == ([], len(released) * 3 // 2)
