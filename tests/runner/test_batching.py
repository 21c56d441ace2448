import pytest

from airflow_provider_ontos_dq.sql.checks import SqlCheck
from airflow_provider_ontos_dq.sql.rows import Rows
from airflow_provider_ontos_dq.sql.steps import batches
from tests.checking import by_name


@pytest.mark.parametrize("partitions", [(), ("a", "b", "absent")])
def test_each_of_many_checks_gets_its_own_count_and_samples(checker, partitions):
    names, size = [f"c{n}" for n in range(200)], 200
    rules = ", ".join(f"{{name: {name}, logicalTypeOptions: {{minimum: {n}}}}}" for n, name in enumerate(names))
    plan = checker.plan(f"- {{name: t, properties: [{{name: p, partitioned: true}}, {rules}]}}")
    table = {"p": ["a", "b"] * (size // 2), **dict.fromkeys(names, range(size))}
    results = checker.run(plan, {"t": table}, partitions=partitions).results
    assert [result.rows for result in results] == ([100, 100, 0] if partitions else [200])
    for result in results:
        for n, name in enumerate(names):
            failing = {str(value) for value in range(n) if result.partition in (None, "ab"[value % 2])}
            check = by_name(result)[f"t.{name}.minimum"]
            sampled = {sample["values"][name] for sample in check.samples}
            assert (check.violations, len(sampled), sampled - failing) == (len(failing), min(5, len(failing)), set())


def divide(columns, columnar=True):
    """The column of each rule, share by share."""
    data = Rows(source="t", source_of=str, narrow_batches=columnar)
    divided = batches(data, [SqlCheck(None, reads=((column,),)) for column in columns])
    return ["".join(rule.reads[0][0] for rule in share) for share in divided]


def test_a_column_is_read_once_unless_it_has_too_many_rules():
    assert divide("abcd" * 6) == ["a" * 6 + "b" * 6, "c" * 6 + "d" * 6]
    assert divide("b" + "a" * 20) == ["a" * 16, "aaaab"]


def test_a_view_is_not_computed_again_to_save_a_little():
    assert len(divide("abcd" * 15, columnar=False)) == 1
