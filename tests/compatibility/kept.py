"""What runs keep for later runs: marks, baselines, and the quarantine and results tables of one Delta table."""

import hashlib
import json
import shutil

import pyarrow as pa
from deltalake import write_deltalake

from . import state

CONTRACT = """\
apiVersion: v3.1.0
id: meters
schema:
- name: readings
  quality:
  - {type: custom, engine: ontos-dq, implementation: {anomaly: rowCount}}
  properties:
  - {name: id, logicalType: integer, required: true}
  - {name: day, logicalType: string, partitioned: true}
  - name: value
    logicalType: integer
    quality:
    - {name: present, metric: nullValues, mustBeLessThan: 50, unit: percent}
"""
CHECK = "check --contract kept/meters.yaml --table readings=kept/readings --store kept/store --format json"
WRITING = "--failing-rows readings=kept/failing --passing-rows readings=kept/passing --results-table kept/results"
RUNS = 8


def add_readings(site, day, ids, mode="append"):
    """Every tenth reading has no value."""
    rows = {"id": list(ids), "day": [day] * len(ids), "value": [None if n % 10 == 0 else n for n in ids]}
    settings = {"delta.enableChangeDataFeed": "true"}
    write_deltalake(site.folder / "kept/readings", pa.table(rows), mode=mode, configuration=settings)


def check(site, arguments):
    return json.loads(site.command(f"{CHECK} {arguments}")[1])


def record(site, target):
    """Check two days with quarantine, and then the whole table once an hour."""
    (site.folder / "kept").mkdir()
    (site.folder / "kept/meters.yaml").write_text(CONTRACT)
    add_readings(site, "2026-01-01", range(50))
    add_readings(site, "2026-01-02", range(50, 100))
    check(site, f"--from 2026-01-01 --to 2026-01-02 {WRITING}")
    for hour in range(RUNS):
        check(site, f"--changed-since last_good --as-of 2026-01-03T{hour:02}:00:00Z")
    shutil.copytree(
        site.folder / "kept", target, ignore=shutil.ignore_patterns("runs", "history", "plans", "summaries")
    )
    (target / "store/marks" / _marks_folder(site)).rename(target / "store/marks/@READINGS@")
    for file in target.rglob("*.json"):
        file.write_text(state.with_placeholders(file.read_text(), site))


def restore(site, source):
    shutil.copytree(source, site.folder / "kept")
    for file in (site.folder / "kept").rglob("*.json"):
        file.write_text(state.filled_in(file.read_text(), site))
    marks = site.folder / "kept/store/marks"
    (marks / "@READINGS@").rename(marks / _marks_folder(site))


def _marks_folder(site):
    """The name that the release gave it, which depends on where the table lies."""
    identity = json.dumps(["meters/readings", str(site.folder / "kept/readings")], separators=(",", ":"))
    return hashlib.sha256(identity.encode()).hexdigest()[:24]
