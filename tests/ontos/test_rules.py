"""Rules in the forms that Ontos writes, from its API and from a file that it exported, run on rows."""

import json
import re

import pytest

from airflow_provider_ontos_dq.compiler.request import CompileRequest
from airflow_provider_ontos_dq.model.verdicts import Status, Verdict
from airflow_provider_ontos_dq.reporting.text import render_report
from airflow_provider_ontos_dq.workflow.compile import compile_request
from tests.doubles.ontos import RECORDINGS
from tests.ontos.parcels import ROWS, compiled, parcels

# A column, a rule as the demo or the profiler stores it, and how many of the rows fail it.
ON_COLUMNS = [
    ("recipient", {"rule": "notNull"}, 1),
    ("parcel_id", {"rule": "unique"}, 2),
    ("recipient", {"rule": "regex", "must_be": r"^[^@\\s]+@\\w+\\.com$"}, 2),
    ("parcel_id", {"rule": "regex", "must_be": r"^p[12]\d*$"}, 1),
    ("size", {"rule": "enumValues", "must_be": "S, M,L"}, 1),
    ("grams", {"rule": "rangeCheck", "must_be_between_min": "1", "must_be_between_max": "30000"}, 2),
    ("grams", {"rule": "rangeCheck", "must_be_ge": "0"}, 0),
    ("grams", {"rule": "rangeCheck", "must_be_gt": "0", "must_be_le": "31000"}, 1),
    ("sent_on", {"rule": "rangeCheck", "must_be_lt": "2026-01-02"}, 4),
    ("size", {"rule": "is_not_null"}, 1),
    ("grams", {"rule": "is_unique"}, 0),
    ("recipient", {"rule": "is_email"}, 2),
    ("grams", {"rule": "grams IS NOT NULL"}, 1),
    ("recipient", {"rule": "recipient IS NOT NULL AND recipient != ''"}, 2),
    ("size", {"rule": "size IN ('S', 'XXL')"}, 1),
    ("sent_on", {"rule": "sent_on IS UNIQUE"}, 4),
    ("size", {"rule": "size MATCHES '^[A-Z]$'"}, 1),
]
# A rule from the form, the table that it is about, and the rows that fail it or, for a query, whether it fails.
FROM_THE_FORM = [
    ({"rule": "depot is not null"}, "scans", 2),
    ({"rule": "scans.parcel_id <> 'p9'"}, "scans", 1),
    ({"rule": "grams < 1000 or size = 'XXL'"}, "parcels", 1),
    ({"rule": "length(SIZE) = 1", "type": "custom"}, "parcels", 1),
    ({"rule": "rowCountCheck", "must_be_ge": "5"}, "parcels", True),
    ({"rule": "row_count"}, "parcels", False),
    ({"type": "sql", "query": "SELECT COUNT(*) FROM main.post.scans WHERE depot IS NULL"}, "scans", True),
    ({"type": "sql", "query": "select count(*) as bad from parcels where grams < 0;"}, "parcels", False),
    ({"type": "sql", "query": "SELECT COUNT(*) - COUNT(DISTINCT parcel_id) FROM parcels"}, "parcels", True),
    ({"type": "sql", "query": "SELECT MAX(sent_on) > DATE '2026-01-01' FROM post.parcels_v2"}, "parcels", False),
    ({"type": "sql", "query": "SELECT COUNT(*) > 9 FROM parcels"}, "parcels", True),
    ({"type": "sql", "query": "SELECT COUNT(*) AS bad FROM {object} WHERE depot = 'north'"}, "scans", True),
    (
        {"type": "sql", "query": "SELECT COUNT(*) FROM ${table} s JOIN parcels USING (parcel_id) WHERE s.depot > size"},
        "scans",
        True,
    ),
]


def outcomes(report):
    """By rule, its table and its failing rows. A rule on the whole table gives whether it failed."""
    return {
        source: (result.schema, check.status is Status.FAILED if check.violations is None else check.violations)
        for result in report.results
        for check in result.checks
        for source in check.sources
        if check.status is not Status.BROKEN
    }


def test_every_form_runs_once_however_often_the_page_has_copied_it(ontos, client, checker):
    columns = {}
    for number, (column, rule, _) in enumerate(ON_COLUMNS):
        columns.setdefault(column, {"quality": []})["quality"].append({"name": f"c{number}", **rule})
    key = ontos.add_contract(parcels(**columns))
    for number, (rule, _, _) in enumerate(FROM_THE_FORM):
        ontos.add_rule_in_the_form(key, name=f"f{number}", **rule)
    assert len(ontos.contract(key)["qualityRules"]) > 200
    plan = compiled(client, contracts=[key])
    report = checker.run(plan, ROWS)
    expected = {f"c{number}": ("parcels", rows) for number, (_, _, rows) in enumerate(ON_COLUMNS)}
    expected |= {f"f{number}": (table, rows) for number, (_, table, rows) in enumerate(FROM_THE_FORM)}
    assert {name: found for name, found in outcomes(report).items() if "." not in name} == expected
    assert (plan.unchecked, sum(len(table.checks) for table in plan.tables)) == ((), len(expected) + 2)
    notes = {note.source: note.text for note in plan.notes}
    assert "no row may fail" in notes["f0"]
    assert "must give 0" in notes["f6"]
    assert "must give true" in notes["f9"]
    assert r"assumed to mean ^[^@\s]+@\w+\.com$" in notes["c2"]
    (depot,) = [check for check in report.results[1].checks if check.sources == ("f0",)]
    assert (depot.column, [sample["values"] for sample in depot.samples]) == ("depot", [{"depot": None}] * 2)


def test_the_profiler_names_the_function_where_it_has_no_condition(ontos, client, checker):
    between = {"name": "min_max", "rule": "grams BETWEEN 0 AND 500", "must_be_gt": "0", "must_be_lt": "500"}
    columns = {"recipient": {"name": "is_not_null_and_not_empty"}, "size": {"name": "is_not_empty"}, "grams": between}
    key = ontos.add_contract(parcels(**{name: {"quality": [rule]} for name, rule in columns.items()}))
    found = outcomes(checker.run(compiled(client, contracts=[key]), ROWS))
    assert [found[rule["name"]][1] for rule in columns.values()] == [2, 0, 1]


def test_a_file_that_ontos_exported(checker):
    text = json.loads((RECORDINGS / "ui-export-foreign-key.json").read_text())["response"]["body"]
    plan = compile_request(CompileRequest(contract_files=[checker.file("export.yaml", text)]))
    rows = {**ROWS, "parcels": {**ROWS["parcels"], "recipient": ["x" * 81, "a", "b", "c"]}}
    failing = {
        check.name: check.violations
        for result in checker.run(plan, rows).results
        for check in result.checks
        if check.status.is_finding and "parcels.parcel_id" not in check.name
    }
    assert plan.unchecked == ()
    assert failing == {
        "parcels.size.invalidValues": 1,
        "parcels.recipient.maxLength": 1,
        "scans.depot.expression": 2,
        "scans.parcel_id.relationships": 1,
    }


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (
            {"rule": "The size must be sensible"},
            "neither a condition on a row nor a known rule. Edit the rule in Ontos",
        ),
        ({}, "Its Rule Expression is empty. Edit the rule in Ontos"),
        ({"rule": "wieght > 0"}, "names wieght, which is not a column"),
        ({"rule": "depot = size"}, "not a column of the same table"),
        ({"rule": "scans.parcel_id = parcels.parcel_id"}, "reads the columns of another table.*type sql"),
        ({"rule": "notNull"}, "is on no column. Edit the rule in Ontos"),
        ({"rule": "grams > 0", "must_be_lt": "5"}, "both a condition and a threshold"),
        ({"rule": "reflect('java.lang.System', 'exit', grams) = ''"}, "reflect.*in Ontos"),
        ({"rule": "grams > 0; DROP TABLE parcels"}, "Edit the rule in Ontos"),
        ({"type": "sql", "query": "SELECT AVG(grams) FROM parcels"}, "not a SELECT of one count or one comparison"),
        ({"type": "sql", "query": "DELETE FROM parcels"}, "Edit the query in Ontos"),
    ],
)
def test_a_rule_that_cannot_run_says_what_to_do_in_ontos(ontos, client, rule, words):
    key = ontos.add_contract(parcels())
    ontos.add_rule_in_the_form(key, name="mine", **rule)
    (entry,) = compiled(client, contracts=[key]).unchecked
    assert entry.source == "mine"
    assert re.search(words, entry.reason)


def test_following_the_advice_mends_a_suggestion_that_lacks_its_values(ontos, client, checker):
    suggestion = {"name": "Known sizes", "rule": "is_in_list", "severity": "error"}
    key = ontos.add_contract(parcels(size={"quality": [suggestion]}))
    plan = compiled(client, contracts=[key])
    (entry,) = plan.unchecked
    assert entry.reason.endswith("such as: size IN ('a', 'b')")
    assert checker.run(plan, ROWS).verdict is Verdict.FAILED
    ontos.contracts.save_rules(key, [suggestion | {"rule": "size IN ('S', 'M')"}])
    plan = compiled(client, contracts=[key])
    assert (plan.unchecked, outcomes(checker.run(plan, ROWS))["Known sizes"]) == ((), ("parcels", 1))


def test_a_severity_raised_in_the_form_holds_though_ontos_keeps_the_old_rule(ontos, client):
    rule = {"name": "sizes", "rule": "enumValues", "severity": "warning"}
    key = ontos.add_contract(parcels(size={"quality": [rule | {"must_be": "S,M"}]}))
    ontos.contracts.save_rules(key, [rule | {"severity": "error"}])
    plan = compiled(client, contracts=[key])
    assert {check.severity.value for check in plan.tables[0].checks if check.column == "size"} == {"warning", "error"}


def test_a_condition_that_fits_two_tables_says_which_was_taken(ontos, client):
    key = ontos.add_contract(parcels())
    ontos.add_rule_in_the_form(key, name="has id", rule="parcel_id is not null")
    assert any("checked on parcels only" in note.text for note in compiled(client, contracts=[key]).notes)
    ontos.contract(key)["customProperties"] = {"breaks": "the export"}
    assert "write the table before a column" in compiled(client, contracts=[key]).unchecked[0].reason


def test_a_query_that_fits_two_tables_says_which_was_taken(ontos, client):
    key = ontos.add_contract(parcels())
    ontos.add_rule_in_the_form(key, name="p9", type="sql", query="SELECT COUNT(*) FROM {object} WHERE parcel_id = 'p9'")
    notes = [note.text for note in compiled(client, contracts=[key]).notes]
    assert any("checked on parcels only" in text and "in place of {object}" in text for text in notes)


def test_the_advice_names_the_table_of_a_column_that_two_tables_have(ontos, client, checker):
    contract, suggestion = parcels(), {"name": "Known ids", "rule": "is_in_list", "severity": "error"}
    contract["schema"][1]["properties"][0]["quality"] = [suggestion]
    key = ontos.add_contract(contract)
    (entry,) = compiled(client, contracts=[key]).unchecked
    ontos.contracts.save_rules(key, [suggestion | {"rule": entry.reason.partition("such as: ")[2]}])
    plan = compiled(client, contracts=[key])
    assert (plan.unchecked, outcomes(checker.run(plan, ROWS))["Known ids"]) == ((), ("scans", 2))


class TestARuleWithAQueryAndARuleExpression:
    QUERY = "SELECT COUNT(*) FROM parcels WHERE grams < 0"

    def plan(self, ontos, client, **rule):
        key = ontos.add_contract(parcels())
        ontos.add_rule_in_the_form(key, name="both", query=self.QUERY, **rule)
        return compiled(client, contracts=[key])

    def test_both_run(self, ontos, client, checker):
        found = outcomes(checker.run(self.plan(ontos, client, type="sql", rule="depot IS NOT NULL"), ROWS))
        assert (found["both"], found["both_condition"]) == (("parcels", False), ("scans", 2))

    def test_a_query_that_the_form_hides_is_unchecked(self, ontos, client):
        (entry,) = self.plan(ontos, client, type="library", rule="grams > 0").unchecked
        assert (entry.source, "choose that type" in entry.reason) == ("both_query", True)

    @pytest.mark.parametrize("text", ["noNegatives", "Weights make sense here"])
    def test_a_label_is_named_in_a_note(self, ontos, client, text):
        plan = self.plan(ontos, client, type="sql", rule=text)
        assert (plan.unchecked, any(text in note.text for note in plan.notes)) == ((), True)

    def test_in_an_export_a_condition_may_be_a_name(self, checker):
        rule = {"type": "sql", "query": self.QUERY, "rule": "grams > 0"}
        schema = {"name": "parcels", "properties": [{"name": "grams"}], "quality": [rule]}
        (entry,) = checker.plan(f"- {json.dumps(schema)}").unchecked
        assert "may be either" in entry.reason


def test_a_rule_with_no_known_table_is_printed_once(ontos, client, checker):
    key = ontos.add_contract(parcels(size={"quality": [{"name": "has size", "rule": "notNull"}]}))
    ontos.contract(key)["customProperties"] = {"breaks": "the export"}
    text = render_report(checker.run(compiled(client, contracts=[key]), ROWS))
    assert (text.count("has size"), "On parcels, scans: odcs:library of has size" in text) == (1, True)


def test_an_imported_query_whose_threshold_was_lost_is_not_taken_for_a_count_of_bad_rows(ontos, client):
    rule = {"name": "has rows", "type": "sql", "query": "SELECT COUNT(*) FROM parcels", "mustBeGreaterThan": 0}
    key = ontos.add_contract(parcels(size={"quality": [rule], "examples": ["S"]}), id="parcels")
    assert [entry.source for entry in compiled(client, contracts=[key]).unchecked] == ["has rows"]


@pytest.mark.parametrize("exports", [False, True])
def test_stored_foreign_keys(ontos, client, checker, exports):
    contract = parcels(size={"examples": ["S"]} if exports else {})
    contract["schema"][1]["relationships"] = [{"from": "scans.parcel_id", "to": "parcels.parcel_id"}]
    contract["schema"][1]["properties"][1]["relationships"] = [{"to": "parcels.size"}]
    plan = compiled(client, contracts=[ontos.add_contract(contract)])
    keys = {c.column: c.violations for c in checker.run(plan, ROWS).results[1].checks if c.column}
    assert keys == ({"parcel_id": 1, "depot": 1} if exports else {"parcel_id": 1})
    assert any("foreign keys that are set on single columns" in note.text for note in plan.notes) is not exports


def test_a_rule_from_the_form_is_named_when_a_file_takes_the_place_of_the_contract(ontos, client, checker):
    contract = parcels(size={"quality": [{"name": "has size", "metric": "nullValues", "mustBe": 0}]})
    key = ontos.add_contract(contract)
    ontos.add_rule_in_the_form(key, name="light", rule="grams < 1000")
    file = checker.file("parcels.yaml", json.dumps(contract))
    (entry,) = compiled(client, contracts=[key], contract_files=[file]).unchecked
    assert (entry.source, entry.pointer, "only in Ontos" in entry.reason) == ("light", "properties/3", True)


@pytest.mark.parametrize(("severity", "verdict"), [("error", Verdict.FAILED), ("warning", Verdict.WARNED)])
def test_a_row_count_whose_threshold_was_erased_weighs_as_its_severity(ontos, client, checker, severity, verdict):
    key = ontos.add_contract(parcels())
    ontos.add_rule_in_the_form(key, name="enough rows", rule="rowCountCheck", severity=severity)
    report = checker.run(compiled(client, contracts=[key]), ROWS)
    assert report.verdict is verdict
    assert [entry.check for entry in report.unchecked] == ["parcels.enough_rows.library.unchecked"]
