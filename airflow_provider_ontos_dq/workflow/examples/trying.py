"""Runs examples on the local engine. Each is a partition of its own, so one query judges all of a table's."""

from __future__ import annotations

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...compiler.build import Shapes, read_shapes
from ...compiler.request import CompileRequest
from ...errors import InputError
from ...judging.overrides import fits
from ...model import constraints as c
from ...model.plan import UNCHECKED, Check, Plan, TablePlan
from ...model.report import CheckResult
from ...model.spec import EngineKind, RunSpec, Sampling
from ...model.verdicts import Status
from ...ontos.shapes import shape_documents
from ...reporting.examples import Outcome
from ...sql.checks import lower
from ...sql.context import Target
from ...sql.types import UNKNOWN
from ..compile import compile_request
from .classes import class_contract
from .reading import Example
from .rows import RowReader, alike, is_given

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from ...ontos.client import OntosClient

Row = Mapping[str, Any]

_NUMBER = "dq_example"
_NO_ROW_CHECK = "it needs more than one row, or DQX"


def try_examples(examples: Sequence[Example], request: CompileRequest, ontos: OntosClient | None) -> list[Outcome]:
    """Return the outcome of each example. Raises `InputError` for one that names what does not exist."""
    from ...runner.engine.session import spark_session

    outcomes: dict[int, Outcome] = {}
    with tempfile.TemporaryDirectory() as scratch, spark_session(EngineKind.LOCAL) as spark:
        for rules, own in _by_table(examples, request, ontos, Path(scratch)):
            rows = {number: rules.reader.row(example) for number, example in own.items()}
            for numbers in alike(rows, examples):
                results = rules.run({number: rows[number] for number in numbers}, spark, Path(scratch))
                outcomes |= {at: rules.outcome(own[at], rows[at], results[at]) for at in numbers}
    return [outcomes[number] for number in range(len(examples))]


def _by_table(
    examples: Sequence[Example], request: CompileRequest, ontos: OntosClient | None, scratch: Path
) -> Iterator[tuple[_Rules, dict[int, Example]]]:
    """Yield the rules of each table that the examples name, with its examples by their numbers."""
    shapes = read_shapes(request, lambda: shape_documents(ontos) if ontos else [])
    for is_of_class in {example.is_of_class for example in examples}:
        numbers = [number for number, example in enumerate(examples) if example.is_of_class == is_of_class]
        own = [examples[number] for number in numbers]
        if is_of_class:
            plan, own = _class_plan(own, request, ontos, shapes, scratch)
        else:
            plan = compile_request(
                replace(request, tables_with_paths={each.subject for each in own}), ontos, shapes=shapes
            )
        by_key: dict[str, dict[int, Example]] = defaultdict(dict)
        for number, example in zip(numbers, own, strict=True):
            by_key[_table(plan, example).key][number] = example
        yield from ((_Rules(plan, table), by_key[table.key]) for table in plan.tables if table.key in by_key)


def _class_plan(
    examples: Sequence[Example], request: CompileRequest, ontos: OntosClient | None, shapes: Shapes, scratch: Path
) -> tuple[Plan, list[Example]]:
    documents, ontology = shapes
    if not documents:
        raise examples[0].error("an example of a class needs its shapes. Give --shapes or --ontos.")
    contract, renamed = class_contract(examples, ontology.axioms.ontology if ontology.axioms else ontology)
    (file := scratch / "examples.json").write_text(json.dumps(contract))
    only: dict[str, Any] = {"contracts": (), "classes": (), "schema": None, "table_names": {}, "column_names": {}}
    own = replace(request, contract_files=[str(file)], environment=None, allow_unreached=True, **only)
    return compile_request(own, ontos, shapes=shapes), renamed


def _table(plan: Plan, example: Example) -> TablePlan:
    found = [table for table in plan.tables if example.subject in table.aliases]
    if len(found) > 1:
        raise example.error(
            f"{example.subject} could be {' or '.join(each.key for each in found)}. Write one of these."
        )
    if not found:
        raise example.unknown("no rule applies to", example.subject, (table.schema for table in plan.tables))
    return found[0]


class _Rules:
    """The rules of one table, and which of them a row can be tried on."""

    def __init__(self, plan: Plan, table: TablePlan) -> None:
        self.table = table
        self.reads: dict[str, tuple[c.Path, ...]] = {}
        """By name, the fields that each check of a row's own values needs."""
        self._others = {each.check: each.reason for each in plan.unchecked if each.applies_to(table)}
        """By name, why each other rule judges no example."""
        self._not_run = [each for each in plan.unchecked if each.applies_to(table) and each.check]
        for check in table.checks:
            rule = lower(check, Target(UNKNOWN, declared=True))
            if isinstance(check.test, c.Broken) or (rule.passes and not rule.helpers):
                self.reads[check.name] = _needs(check, rule.reads, table)
            else:
                self._others[check.name] = _NO_ROW_CHECK
        self.reader = RowReader(table, {path for paths in self.reads.values() for path in paths})

    def judging(self, row: Row) -> set[str]:
        """Return the names of the checks whose columns a row gives."""
        return {name for name, paths in self.reads.items() if all(is_given(row, path) for path in paths)}

    def run(self, rows: Mapping[int, Row], spark: SparkSession, scratch: Path) -> dict[int, Sequence[CheckResult]]:
        """Return the results of each numbered row."""
        from ...runner.main import run

        names = set[str]().union(*map(self.judging, rows.values()))
        # One row says nothing about a share of rows, so a check fails if the row breaks it.
        checks = (replace(each, tolerance=None, thresholds=(), percent=False) for each in self.table.checks)
        table = replace(
            self.table, partition_columns=(_NUMBER,), checks=tuple(each for each in checks if each.name in names)
        )
        path, partitions = scratch / f"{min(rows)}.parquet", tuple(map(str, rows))
        data = pa.Table.from_struct_array(pa.array(self.reader.completed(rows.values())))
        pq.write_table(data.append_column(_NUMBER, [partitions]), path)
        plan, paths = Plan((), (table,), ()), {table.key: str(path)}
        spec = RunSpec("", plan.id, EngineKind.LOCAL, partitions=partitions, tables=paths, sampling=Sampling(0))
        report = run(plan, spec, spark)[0]
        if error := report.error or next((each.reason for each in report.results if each.rows is None), ""):
            raise InputError(f"The examples of {table.schema} cannot be tried. {error}")
        return {int(str(result.partition)): result.checks for result in report.results}

    def outcome(self, example: Example, row: Row, results: Sequence[CheckResult]) -> Outcome:
        names = self.judging(row)
        judged = [result for result in results if result.name in names]
        problems = [problem for result in judged for problem in _problems(result, example.fails)]
        problems += [
            f"{pattern} matches no check that was judged. {self._why_not(pattern, row)}"
            for pattern in example.fails
            if not any(fits(name, pattern) for name in names)
        ]
        if not judged and not problems:
            problems.append("No check reads only these columns, so nothing was judged. Give more of the row.")
        not_run = (f"{each.check}: {each.reason}" for each in self._not_run)
        return Outcome(example.name, example.place, self.table.schema, len(judged), tuple(problems), tuple(not_run))

    def _why_not(self, pattern: str, row: Row) -> str:
        for name, paths in self.reads.items():
            if fits(name, pattern):
                missing = (".".join(path) for path in paths if not is_given(row, path))
                return f"{name} also reads {' and '.join(missing)}. Add that to the row."
        for name, reason in self._others.items():
            if fits(name, pattern) or fits(name.removesuffix(f".{UNCHECKED}"), pattern):
                return f"{name} cannot be tried on an example: {reason.rstrip('.')}."
        return f"These were: {', '.join(sorted(self.judging(row))) or 'none'}."


def _needs(check: Check, reads: Sequence[c.Path], table: TablePlan) -> tuple[c.Path, ...]:
    if check.constraint == "sh:closed":  # What an example leaves out, it does not have.
        return ()
    column = table.column(check.column or "")
    return tuple(reads) or ((column.path,) if column else ())


def _problems(result: CheckResult, patterns: Sequence[str]) -> Iterator[str]:
    must_fail = any(fits(result.name, pattern) for pattern in patterns)
    if result.violations is None or result.status is Status.BROKEN:
        yield f"{result.name} could not run. {result.detail}"
    elif result.violations and not must_fail:
        yield f"{result.name} failed, and should pass. {result.message}".rstrip()
    elif must_fail and not result.violations:
        yield f"{result.name} passed, and should fail."
