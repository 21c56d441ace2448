"""``ontos-dq explain`` and ``ontos-dq diff``."""

import pytest

from airflow_provider_ontos_dq.cli import main
from tests.proof.project import EX, PREFIXES, schema, write_contract

SHAPES = """
:S sh:targetClass :Thing ;
    sh:property [ sh:path :a ; sh:minCount 1 ; sh:maxCount 1 ; sh:node :Small ] , [ sh:path :b ; sh:hasValue 3 ] .
:Small sh:node :Smaller . :Smaller sh:maxInclusive 9 .
:Lost sh:targetClass :Nothing ; sh:closed true .
"""


@pytest.fixture
def sources(tmp_path):
    def write(shapes):
        (tmp_path / "shapes.ttl").write_text(PREFIXES + shapes)
        contract = write_contract(tmp_path / "stock.json", [schema("t", "Thing", {"a": "int"})])
        return ["--shapes", str(tmp_path / "shapes.ttl"), "--contract", contract]

    return write


def test_explain_tells_what_became_of_each_constraint(sources, capsys):
    assert main(["explain", *sources(SHAPES)]) == 0
    text = " ".join(capsys.readouterr().out.replace(EX, "").split())
    for said in (
        "Contract stock Schema t: table t",
        "Classes: Thing Shapes: S Column a (a)",
        "t.a.maxCount [error] from S: sh:path <a> ; sh:maxCount 1 -> holds by the declared type",
        "sh:minCount 1 -> is_not_null(column=a)",
        "sh:node <Small> -> is_not_greater_than(column=a, limit=9)",
        "sh:hasValue of S on <b>",
        "No column is assigned to <b>. Assign one.",
        "Shapes that reach no table Lost",
    ):
        assert said in text


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("sh:minCount 1 ;", "", "- t.a.minCount: sh:path <a> ; sh:minCount 1 (error)"),
        ("sh:minCount 1", "sh:minCount 1 ; sh:in ( 1 )", "+ t.a.in: sh:path <a> ; sh:in ( 1 ) (error)"),
        ("sh:minCount 1", "sh:minCount 2", "was sh:path <a> ; sh:minCount 1 now sh:path <a> ; sh:minCount 2"),
        ("sh:minCount 1", "sh:minCount 1 ; dq:tolerance 5", "~ t.a.minCount tolerance: none -> 5"),
        ("sh:minCount 1", "sh:minCount 1 ; sh:severity sh:Info", "severity: error -> info"),
        ("sh:maxInclusive 9", "sh:maxInclusive 8", "~ t.a.node ran is_not_greater_than(column=a, limit=9) runs "),
        ("sh:hasValue 3", "sh:equals :a", "+ not checked: sh:equals of S on <b>"),
        ("sh:closed true", "sh:closed false", "The plans are the same."),
    ],
)
def test_diff_tells_what_changed(sources, tmp_path, capsys, old, new, said):
    for name, shapes in (("old", SHAPES), ("new", SHAPES.replace(old, new))):
        assert main(["compile", *sources(shapes), "--out", str(tmp_path / name)]) == 0
    assert main(["diff", str(tmp_path / "old"), str(tmp_path / "new")]) == ("the same" not in said)
    assert said in " ".join(capsys.readouterr().out.replace(EX, "").split())
