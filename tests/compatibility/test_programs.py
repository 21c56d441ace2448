"""A program written against a release keeps working."""

import pkgutil
import re
from pathlib import Path

import pytest
import tomllib

from airflow_provider_ontos_dq.cli import build_parser

from . import interface
from .samples import lost, read
from .shown import promised, shown_members
from .state import xcoms

CORRECTED_DEFAULTS = {
    # It created a bare dataset for a table that DataHub did not know, which DataHub's own source never does.
    "/airflow_provider_ontos_dq:DataHubOptions/parameters/physical_link/default was 'always', and is 'if_exists'",
    "/publish --physical-link was 'always', and is 'if_exists'",
    # In environment 4, installing DQX replaces libraries that Spark Connect uses.
    "/airflow_provider_ontos_dq:Databricks/parameters/environment_version/default was '4', and is '6'",
}
SAFER_DEFAULTS = (
    "/unique_in_table(/default)? was False, and is True",
    "/fail_on_unchecked(/default)? was False, and is None",
    "grain(/default)? was 'day', and is None",
    "(/| --)env(/default)? was 'PROD', and is None",
)
"""Wherever they appear. CHANGELOG.md has the upgrade step of each."""


def broken_promises(released, current):
    changes = set(lost(released, current)) - CORRECTED_DEFAULTS
    return {change for change in changes if not any(re.search(f"{each}$", change) for each in SAFER_DEFAULTS)}


@pytest.fixture
def released(release):
    return promised(read(release, "interface.json"), read(release, "shown.json"))


def test_the_comparison_allows_more_keys_and_nothing_else():
    assert lost({"a": [{"b": 1}]}, {"a": [{"b": 1, "new": 2}], "new": 3}) == []
    assert lost({"a": [{"b": 1, "c": None}], "d": []}, {"a": [{"b": 2}], "d": ["e"]}) == [
        "/a/0/b was 1, and is 2",
        "/a/0/c is gone",
        "/d was [], and is ['e']",
    ]


def test_only_members_that_the_manual_or_an_example_shows_are_promised(tmp_path):
    (tmp_path / "README.md").write_text(
        "Call `gate.table(name)`, and set `fail_on`. You get a `receipt`, or a.listing."
    )
    (tmp_path / "example_dags").mkdir()
    (tmp_path / "example_dags/gate.py").write_text("load.expand(table=gate.tables)")
    gate = {
        "parameters": {"fail_on": {}},
        "methods": {"table": {}, "listing": {}},
        "attributes": {"tables": True, "receipt": True},
    }
    recorded = {"names": {"Gate": gate}, "instance_attributes": {"Gate": {"fail_on": True, "receipt": True}}}
    assert promised(recorded, shown_members(recorded, tmp_path)) == {
        "names": {"Gate": {"parameters": {"fail_on": {}}, "methods": {"table": {}}, "attributes": {"tables": True}}},
        "instance_attributes": {"Gate": {"fail_on": True}},
    }


def test_every_public_name_imports_and_keeps_its_parameters_and_members(released):
    current = {path: interface.describe(path, was.get("methods", ())) for path, was in released["names"].items()}
    assert broken_promises(released["names"], current) == set()


@pytest.mark.parametrize("describe", interface.DESCRIPTIONS, ids=lambda describe: describe.__name__)
def test_nothing_is_gone_or_changed(released, describe):
    assert broken_promises(released[describe.__name__], describe()) == set()


def test_every_command_line_parses(released):
    parser = build_parser()
    assert [line for line in released["command_lines"] if parser.parse_known_args(line.split())[1]] == []


def test_the_providers_entry_points_load(released):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    groups = {"console_scripts": project["scripts"], **project["entry-points"]}
    for group, names in released["entry_points"].items():
        for name in names:
            assert callable(pkgutil.resolve_name(groups[group][name]))


def test_the_runners_wheel_keeps_its_name_and_its_entry_points_load(released, site):
    assert lost(released["wheel"], site.wheel_entry_points()) == []


def test_the_same_shapes_and_contracts_compile_to_checks_of_the_same_names(released, site):
    for sources, names in released["check_names"].items():
        assert set(names) - set(site.check_names(sources)) == set(), sources


def test_a_dag_keeps_its_tasks_and_their_xcom_keys(site, recorded):
    def keys(value):
        return {key: keys(item) for key, item in value.items()} if isinstance(value, dict) else type(value).__name__

    released, run = recorded("airflow.json")["good day"], site.start("daily", "2026-01-03").finish()
    assert lost(released["states"], run.states) == [], run.errors
    assert lost(keys(released["xcoms"]), keys(xcoms(run))) == []
