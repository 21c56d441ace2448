import contextlib
import itertools
import json
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from airflow_provider_ontos_dq.cli import main
from airflow_provider_ontos_dq.runner.engine import session
from tests.checking import embedded_spark  # noqa: F401


class Desk:
    """Runs ``init`` and ``check`` in a folder. A table is a path, an Arrow table, or columns for one."""

    def __init__(self, folder, capsys):
        self.folder, self._capsys, self._numbers = folder, capsys, itertools.count()

    def call(self, *arguments):
        code = main(list(map(str, arguments)))
        out, err = self._capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    def flags(self, tables):
        flags = []
        for name, table in tables.items():
            if isinstance(table, dict | pa.Table):
                pq.write_table(pa.table(table), path := self.folder / f"{next(self._numbers)}.parquet")
                table = path
            flags += ["--table", f"{name}={table}"]
        return flags

    def init(self, tables, *arguments):
        folder, flags = self.folder / f"draft-{next(self._numbers)}", self.flags(tables)
        draft = self.call("init", *flags, "--out", folder, *arguments)
        draft.folder, draft.flags = folder, flags
        if draft.code == 0:
            draft.contract, draft.shapes = (
                (folder / name).read_text(encoding="utf-8") for name in ("contract.odcs.yaml", "shapes.ttl")
            )
            draft.schemas = {schema["name"]: schema for schema in yaml.safe_load(draft.contract)["schema"]}
            draft.columns = {
                f"{name}.{column['name']}": column
                for name, schema in draft.schemas.items()
                for column in schema.get("properties", ())
            }
        return draft

    def check(self, draft, *arguments, tables=None):
        """``problems`` maps each partition to its checks that failed or broke, and their severities."""
        sources = ("--contract", draft.folder / "contract.odcs.yaml", "--shapes", draft.folder / "shapes.ttl")
        result = self.call(
            "check", *sources, *(self.flags(tables) if tables else draft.flags), *arguments, "--format", "json"
        )
        assert result.out, result.err
        result.report, result.problems = json.loads(result.out), {}
        for table in result.report["results"]:
            for check in table["checks"]:
                if check["status"] in ("failed", "broken"):
                    weight = check["severity"] if check["status"] == "failed" else "broken"
                    result.problems.setdefault(table.get("partition"), {})[check["name"]] = weight
        return result


@pytest.fixture
def desk(tmp_path, capsys, monkeypatch, embedded_spark):  # noqa: F811
    monkeypatch.setattr(session, "spark_session", lambda engine_kind: contextlib.nullcontext(embedded_spark))
    return Desk(tmp_path, capsys)
