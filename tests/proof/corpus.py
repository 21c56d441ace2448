"""The corpus as files: for each table its data, a plan, and the checks file that stock DQX loads."""

from dataclasses import dataclass, replace

from airflow_provider_ontos_dq.compiler.dqx_files import checks_file
from airflow_provider_ontos_dq.compiler.regex.translate import translate
from airflow_provider_ontos_dq.model import constraints as c
from airflow_provider_ontos_dq.model.plan import Check, Plan
from tests.proof.cases import DEEP_PATTERNS, PARTS, TABLES, Case
from tests.proof.project import compile_shapes, schema, write_table

ROWS = 9


@dataclass(frozen=True)
class Built:
    plan: Plan
    paths: dict
    cases: dict
    """By the name of the check."""


def rows_of(case):
    """The failing values come first."""
    filler = None if None in case.passing else case.passing[0]
    values = [*case.failing, *case.passing]
    assert len(values) <= ROWS
    return values + [filler] * (ROWS - len(values))


def build(folder, name, cases, typed=True):
    folder = folder / name
    folder.mkdir()
    columns, assigned, shapes, patterns = {"row": "string"}, {}, [], []
    rows = [{"row": f"r{number}"} for number in range(ROWS)]
    for number, case in enumerate(cases):
        types = case.type.split(" & ")
        for side, (column, ddl) in enumerate(zip((case.column or f"c{number}", f"d{number}"), types, strict=False)):
            columns[column], assigned[column] = ddl, [f"{'cd'[side]}{number}"]
            for row, value in zip(rows, rows_of(case), strict=True):
                row[column] = value[side] if len(types) == 2 else value
        if isinstance(case.shape, c.Pattern):
            patterns.append(Check(f"{name}.c{number}", "sh:pattern", c.Each((f"c{number}",), case.shape)))
        else:
            body = case.shape.replace(":other", f":d{number}")
            shapes.append(f":S{number} sh:targetClass :Thing ; sh:property [ sh:path :c{number} ; {body} ] .")
    table = schema(name, "Thing", columns, assigned=assigned, typed=typed)
    parts = schema("parts", "Part", {"id": "bigint"}, key="id", typed=typed)
    plan = compile_shapes(folder, "\n".join([":Thing a rdfs:Class .", *shapes]), [table, parts], schema=name)
    assert not plan.unchecked
    checks = {check: check.sources[0].id.split("#S")[1] for check in plan.tables[0].checks if _is_case(check)}
    checks |= {check: check.name.split(".c")[1] for check in patterns}
    assert sorted(map(int, checks.values())) == list(range(len(cases)))
    plan = replace(plan, tables=(replace(plan.tables[0], checks=tuple(checks)),))
    paths = {
        name: write_table(folder / f"{name}.parquet", columns, rows),
        "parts": write_table(folder / "parts.parquet", {"id": "bigint"}, [{"id": key} for key in PARTS]),
    }
    (folder / "plan.json").write_text(plan.to_json())
    (folder / "checks.yml").write_text(checks_file(plan, plan.tables[0]))
    return Built(plan, paths, {check.name: cases[int(number)] for check, number in checks.items()})


def _is_case(check):
    return bool(check.sources) and check.sources[0].pointer is None


def _repeated(unit, length):
    return unit * (length // len(unit))


def build_all(folder):
    untyped = [case for cases in TABLES.values() for case in cases if case.untyped]
    deep = [(translate(text), unit) for text, unit in DEEP_PATTERNS.items()]
    too_long = [
        Case("string", deep[0][0], ["a" * 40_000], ["x"]),
        Case("string", "sh:minLength 2", ["ab"], ["a"]),
    ]
    tables = {
        **TABLES,
        "longest": [Case("string", test, [_repeated(unit, test.longest)], ["\n\n"]) for test, unit in deep],
        "too_long": too_long,
    }
    built = {name: build(folder, name, cases) for name, cases in tables.items()}
    return {**built, "untyped": build(folder, "untyped", untyped, typed=False)}
