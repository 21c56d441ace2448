import json

import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from airflow_provider_ontos_dq.compiler.dqx_files import checks_file, checks_files
from airflow_provider_ontos_dq.model.constraints import DqxRule
from airflow_provider_ontos_dq.model.plan import Check, Plan, TablePlan, Unchecked

TEXT = st.text() | st.sampled_from(["NO", "010", "1.10", "~", "", "2020-01-01", "<<", "a: b", "# c", "- d", "1e3"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)


@given(VALUES, TEXT)
@example([0.0, -0.0, 0, False, 1, 1.0, True], "")
@settings(derandomize=True, deadline=None, database=None, max_examples=200)
def test_any_value_and_any_note_survive_the_file(value, note):
    rule = {"check": {"function": "f", "arguments": {"value": value}}}
    table = TablePlan("c", "s", note, checks=(Check("n", "odcs:custom", DqxRule(rule)),))
    (loaded,) = yaml.safe_load(checks_file(Plan((), (table,), (Unchecked(note, note, note),)), table))
    assert json.dumps(loaded["check"]) == json.dumps(rule["check"])


def test_file_names_are_safe_and_distinct():
    tables = tuple(TablePlan(contract, schema, "t") for contract, schema in (("a", "T"), ("b", "t"), ("a", "../x")))
    names = list(checks_files(Plan((), tables, ())))
    assert len({name.lower() for name in names}) == 3
    assert names[2] == "___x.yml"
