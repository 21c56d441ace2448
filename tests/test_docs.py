"""The manual says what the product does. `UPDATE_DOCS=1 pytest tests/test_docs.py` rewrites the generated example."""

import os
import re
from pathlib import Path

import pytest

from airflow_provider_ontos_dq.cli import build_parser
from airflow_provider_ontos_dq.compiler.build import compile_plan
from airflow_provider_ontos_dq.compiler.dqx_files import declared_rules
from airflow_provider_ontos_dq.compiler.request import CompileRequest
from airflow_provider_ontos_dq.reporting.explain import outcome

ROOT = Path(__file__).parent.parent
SALES = ROOT / "example_dags/sales"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("**/*.md"))]


def worked_example():
    contracts = [str(SALES / f"{name}.odcs.yaml") for name in ("customers", "orders")]
    plan = compile_plan(
        CompileRequest(contract_files=contracts, shape_files=[str(SALES / "shapes.ttl")], environment="prod")
    )
    lines = ["| Check | DQX |", "|---|---|"]
    for table in plan.tables:
        for rule, metadata in declared_rules(plan, table):
            if rule.check.constraint != "odcs:schema":
                became = outcome(rule, metadata)
                lines.append(f"| `{rule.check.name}` | {f'`` {became} ``' if metadata else became} |")
    return "\n".join(lines)


def test_the_example_shows_the_rules_that_its_shapes_become():
    page = ROOT / "docs/shacl.md"
    before, shown, after = re.split(r"(?<=<!-- generated -->\n)|(?=<!-- end generated -->)", page.read_text())
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(f"{before}{worked_example()}\n{after}")
    assert shown == worked_example() + "\n"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in PAGES[0].read_text()] == []


def flags_by_command(parser, words=()):
    flags = {flag for action in parser._actions for flag in action.option_strings} - {"-h", "--help"}
    found = {" ".join(words): flags}
    for action in parser._actions:
        for word, command in action.choices.items() if isinstance(action.choices, dict) else ():
            found |= flags_by_command(command, (*words, word))
    return found


FLAGS = flags_by_command(build_parser())


def sections(page):
    """Yield each section with the commands that it names. One that names none continues the section before it."""
    commands = set()
    for section in re.split(r"^(?=##+ )", page.read_text(), flags=re.M):
        named = {each for each in FLAGS if each and re.search(rf"ontos-dq {each}\b|`{each}[` ]", section)}
        commands = named or commands
        yield {"", *commands}, section


@pytest.mark.parametrize("command", FLAGS)
def test_each_flag_is_documented_in_a_section_that_names_its_command(command):
    own = "".join(section for page in PAGES for commands, section in sections(page) if command in commands)
    assert own
    assert {flag for flag in FLAGS[command] if not re.search(rf"{flag}(?![\w-])", own)} == set()


def test_the_runbook_quotes_messages_that_exist():
    """A message is quoted in a table's first column. Texts that the source splits over lines are joined."""
    source = "".join(path.read_text() for path in (ROOT / "airflow_provider_ontos_dq").rglob("*.py"))
    source = re.sub(r'"\n\s*f?"', "", source)
    tables = (ROOT / "docs/runbook.md").read_text().split("## The gate is closed")[1]
    quotes = [quote for cell in re.findall(r"^\|([^|]*)\|", tables, re.M) for quote in re.findall("`([^`]+)`", cell)]
    assert len(quotes) > 25
    assert [part for quote in quotes for part in quote.split("...") if part.strip() not in source] == []


def test_the_manuals_first_shape_and_contract_work_together(tmp_path):
    guide = (ROOT / "docs/guides/first-rule.md").read_text()
    for language, name in (("turtle", "shapes.ttl"), ("yaml", "contract.yaml")):
        (tmp_path / name).write_text(re.search(f"```{language}\n(.*?)```", guide, re.S)[1])
    request = CompileRequest(contract_files=[f"{tmp_path}/contract.yaml"], shape_files=[f"{tmp_path}/shapes.ttl"])
    plan = compile_plan(request)
    constraints = {check.constraint for check in plan.tables[0].checks}
    assert (plan.tables[0].table, plan.unchecked) == ("main.sales.customers", ())
    assert constraints == {"sh:minCount", "sh:pattern", "dq:unique", "odcs:required", "odcs:schema"}
