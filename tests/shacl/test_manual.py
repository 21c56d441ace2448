"""Keeps docs/shacl.md true. ``python -m tests.shacl.test_manual`` prints its table of constraints."""

from pathlib import Path

import pytest

from airflow_provider_ontos_dq.compiler import documents
from airflow_provider_ontos_dq.compiler.regex import translate as regex
from airflow_provider_ontos_dq.compiler.shacl import conformance
from airflow_provider_ontos_dq.compiler.shacl.read import graph, paths, sparql, syntax
from airflow_provider_ontos_dq.compiler.shacl.read.components import COMPONENTS, NOT_RUN
from airflow_provider_ontos_dq.compiler.shacl.sparql import patterns
from airflow_provider_ontos_dq.sql.datatypes import DATATYPES

MANUAL = Path(__file__).parents[2] / "docs" / "shacl.md"


def constraints():
    lines = ["| Constraint | On a table | Dimension |", "|---|---|---|"]
    lines += [f"| `{name}` | {entry.meaning} | {entry.dimension.value} |" for name, entry in COMPONENTS.items()]
    lines += [f"| `{name}` | {entry.meaning} | |" for name, entry in NOT_RUN.items()]
    return "\n".join([*lines, "", f"The XSD datatypes are {', '.join(f'`{name}`' for name in DATATYPES)}.", ""])


def test_the_table_of_constraints_is_the_compiler_s():
    assert constraints() in MANUAL.read_text()


@pytest.mark.parametrize(
    "row",
    [
        f"| A file | {documents.MAX_SHAPES_BYTES >> 20} MB |",
        f"| An XML entity, expanded | {syntax.MAX_ENTITY_LENGTH:,} characters |",
        f"| A list | {graph.MAX_LIST_LENGTH:,} members |",
        f"| Shapes within shapes | {conformance.MAX_SHAPE_NESTING} levels |",
        f"| One targeted shape, expanded on one table | {conformance.MAX_EXPANSION:,} shapes and constraints |",
        f"| A path, with its alternatives written out | {paths.MAX_PATH_STEPS} steps |",
        f"| A vocabulary | {graph.MAX_LIST_LENGTH:,} members |",
        f"| A query | {sparql.MAX_QUERY_LENGTH:,} characters, {patterns.MAX_STEPS:,} steps of translation |",
        f"| A pattern | {regex.MAX_LENGTH:,} characters, {regex.MAX_NESTING} levels, a count of {regex.MAX_REPEAT:,} |",
        f"| `^(a\\|bc)*$` | {regex.translate('^(a|bc)*$').longest:,} characters |",
    ],
)
def test_the_limits_are_the_code_s(row):
    assert row in MANUAL.read_text()


if __name__ == "__main__":
    print(constraints())
