"""A user's files, written from a few words: shapes, a contract and Parquet tables."""

import json
import os
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from airflow_provider_ontos_dq.compiler.build import compile_plan
from airflow_provider_ontos_dq.compiler.odcs.read.model import SEMANTIC_ASSIGNMENT
from airflow_provider_ontos_dq.compiler.request import CompileRequest
from airflow_provider_ontos_dq.model.spec import EngineKind, RunSpec, Sampling
from airflow_provider_ontos_dq.runner.main import run
from airflow_provider_ontos_dq.sql.types import parse_type

EX = "https://example.com/ns#"
PREFIXES = f"""@prefix : <{EX}> . @prefix sh: <http://www.w3.org/ns/shacl#> . @prefix dq: <urn:ontos-dq:> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> . @prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix dash: <http://datashapes.org/dash#> .
"""
_ARROW = {
    "string": pa.string(),
    "binary": pa.binary(),
    "boolean": pa.bool_(),
    "tinyint": pa.int8(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "timestamp_ntz": pa.timestamp("us"),
}


def arrow_type(sqltype):
    if sqltype.element:
        return pa.list_(arrow_type(sqltype.element))
    if sqltype.name == "struct":
        return pa.struct([(name, arrow_type(field)) for name, field in sqltype.fields])
    return pa.decimal128(sqltype.precision, sqltype.scale) if sqltype.name == "decimal" else _ARROW[sqltype.name]


def write_table(path, columns, rows):
    """``columns`` maps names to Spark DDL, and each row maps names to values."""
    fields = pa.schema([(name, arrow_type(parse_type(ddl))) for name, ddl in columns.items()])
    pq.write_table(pa.Table.from_pylist(rows, fields), path)
    return str(path)


def assignments(names):
    return [{"type": SEMANTIC_ASSIGNMENT, "url": name if ":" in name else EX + name} for name in names]


def schema(name, classes, columns, key=None, assigned=None, typed=True):
    """A column or field ``a`` or ``a__2`` is assigned to the property ``:a``, unless ``assigned`` says otherwise."""

    def entry(column, sqltype):
        inner = sqltype.element or sqltype
        fields = {"properties": [entry(*field) for field in inner.fields]} if inner.fields else {}
        return {
            "name": column,
            "authoritativeDefinitions": assignments((assigned or {}).get(column, [column.split("__")[0]])),
            **({"physicalType": sqltype.ddl} if typed else {}),
            **({"primaryKey": True} if column == key else {}),
            **({"items": fields} if sqltype.element else fields),
        }

    properties = [entry(column, parse_type(ddl)) for column, ddl in columns.items()]
    return {"name": name, "authoritativeDefinitions": assignments(classes.split()), "properties": properties}


def write_contract(path, schemas):
    Path(path).write_text(json.dumps({"apiVersion": "v3.1.0", "id": Path(path).stem, "schema": schemas}))
    return str(path)


def compile_shapes(folder, shapes, schemas, **options):
    """``shapes`` is Turtle without its prefixes, or a list of such texts, one for each file."""
    files = []
    for number, text in enumerate([shapes] if isinstance(shapes, str) else shapes):
        files.append(folder / f"shapes{number}.ttl")
        files[-1].write_text(PREFIXES + text)
    contract = write_contract(folder / "contract.json", schemas)
    return compile_plan(CompileRequest(contract_files=[contract], shape_files=list(map(str, files)), **options))


def run_on_sail(spark, plan, tables, rows=0, **options):
    spec = RunSpec("test", plan.id, EngineKind.LOCAL, tables=tables, sampling=Sampling(rows=rows), **options)
    return run(plan, spec, spark)[0]


def run_on_jvm(python, work, module, *arguments):
    """Run a module in one JVM, whose own time zone is not UTC. Return what it printed."""
    environment = {name: os.environ[name] for name in ("PATH", "JAVA_HOME", "TMPDIR") if name in os.environ}
    environment |= {
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "PYSPARK_PYTHON": str(python),
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    environment |= {"TZ": "America/Los_Angeles", "HOME": str(work), "LANG": "C.UTF-8"}
    command = [python, "-m", module, *arguments]
    done = subprocess.run(command, cwd=work, env=environment, capture_output=True, text=True, timeout=1800)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout + done.stderr
