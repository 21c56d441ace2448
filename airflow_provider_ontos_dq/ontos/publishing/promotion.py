"""Changes a contract's status in Ontos only after a passing run. Ontos's own workflow gate lets failures through."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...compiler.odcs.read.secrets import without_secrets
from ...errors import InputError, ServiceError
from ...judging.rollup import TableRollup
from ...model.plan import ContractInfo, Plan
from ...model.report import Report, TableResult
from ...model.verdicts import Status, Verdict
from ..catalog import OntosCatalog
from ..client import OntosClient, Row
from ..directory import HIDDEN_DRAFTS
from ..errors import NotFound, OutcomeUnknown

_PATH = ("draft", "proposed", "under_review", "approved", "active")
_CHECKED_PARTS = ("schema", "authoritativeDefinitions")


class PromotionRefused(InputError):
    """The run did not pass for this contract, or Ontos does not allow the move. A retry will not help."""


@dataclass(frozen=True)
class Promotion:
    contract: str
    """The contract's id in Ontos."""
    name: str
    version: str
    previous: str
    status: str
    """Equal to ``previous`` when the contract had already got there."""


def promote(
    client: OntosClient,
    plan: Plan,
    report: Report,
    *,
    status: str = "active",
    via: Sequence[str] = (),
    contracts: Sequence[str] = (),
    allow_warned: bool = True,
    allow_waived: bool = False,
    allow_filtered: bool = False,
) -> list[Promotion]:
    """Move the run's contracts to ``status``. If the run did not pass for all of them, none is moved.

    :param status: ``proposed``, ``under_review``, ``approved`` or ``active``. A contract that has it, or a later one of
        these, is left alone. On an Ontos with custom lifecycles it may also be the key of a stage.
    :param via: Statuses to pass through. None is passed unasked, since that would skip a steward's approval.
    :param contracts: Ids or names, to promote only some of the plan's contracts.
    :param allow_warned: Whether the verdict ``warned`` counts as passing, as it does at the gate.
    :param allow_waived: Whether a failure, or a blocking rule that did not run, may be waived by an override.
    :param allow_filtered: Whether a run counts that left rows out, by a filter or as unchanged since a given version.
    """
    steps = [step.strip().lower() for step in (*via, status)]
    custom = [step for step in steps if step not in (*_PATH, "deprecated", "retired")]
    in_order = [step for step in steps if step not in custom] == [step for step in _PATH[1:] if step in steps]
    if not in_order or (custom and not _has_lifecycles(client, plan)):
        raise InputError(f"Cannot promote through {', '.join(steps)}. Choose, in order, from {', '.join(_PATH[1:])}.")
    if report.plan != plan.id:
        raise PromotionRefused(f"The run {report.run} checked plan {report.plan}, not {plan.id}. Run the checks again.")
    chosen = _choose(plan, contracts)
    for contract in chosen:
        _require_passing(plan, report, contract, allow_warned)
        if not allow_waived:
            _require_no_waived_rule(plan, report, contract)
        for result in (result for result in report.results if result.contract == contract.id):
            if not allow_waived:
                _require_no_waiver(result, contract)
            if not allow_filtered:
                _require_all_rows(result, contract)
    stored = [_require_unchanged(client, plan, contract) for contract in chosen]
    return [_move(client, row, steps) for row in stored]


def _has_lifecycles(client: OntosClient, plan: Plan) -> bool:
    """Return True for a later Ontos, in which administrators define the statuses."""
    try:
        return any(client.stage_category(contract.ontos_id) for contract in plan.contracts if contract.ontos_id)
    except NotFound:
        return True  # Version 1.0 does not have the route. The contract's absence is reported further on.


def _choose(plan: Plan, wanted: Sequence[str]) -> list[ContractInfo]:
    in_ontos = [contract for contract in plan.contracts if contract.ontos_id]
    checked = [contract for contract in in_ontos if any(table.contract == contract.id for table in plan.tables)]
    if not checked:
        raise PromotionRefused("The run checked no contract from Ontos. Name the contract by its Ontos id or name.")
    for name in wanted:
        if not any(name in (contract.ontos_id, contract.name) for contract in checked):
            names = ", ".join(repr(contract.name) for contract in checked)
            raise PromotionRefused(f"The run did not check the Ontos contract {name!r}. It checked {names}.")
    return [contract for contract in checked if not wanted or {contract.ontos_id, contract.name} & set(wanted)]


def _refusal(contract: ContractInfo, problem: str) -> PromotionRefused:
    return PromotionRefused(f"Contract {contract.name!r} {contract.version} was not promoted: {problem}")


def _require_passing(plan: Plan, report: Report, contract: ContractInfo, allow_warned: bool) -> None:
    if report.error:
        raise _refusal(contract, f"the run {report.run} is broken. Mend the cause and run the checks again.")
    partitions: Sequence[str | None] = report.partitions or [None]
    for table in (table for table in plan.tables if table.contract == contract.id):
        rollup = TableRollup.of(report, table)
        for partition in partitions:
            parts = (rollup.by_partition[name] for name in (partition, None) if name in rollup.by_partition)
            own = replace(rollup, slices=[pair for part in parts for pair in part.slices])
            verdict = own.verdict
            if not (verdict.good if allow_warned else verdict is Verdict.PASSED):
                place = f"schema {table.schema!r}" + (f", partition {partition}," if partition else "")
                problem = (f"the verdict on {place} is {verdict.value}.", own.reason, f"See the run {report.run}.")
                raise _refusal(contract, " ".join(filter(None, problem)))


def _require_no_waived_rule(plan: Plan, report: Report, contract: ContractInfo) -> None:
    tables = [table for table in plan.tables if table.contract == contract.id]
    for entry in report.unchecked:
        if entry.waiver and any(map(entry.applies_to, tables)):
            problem = f"the rule {entry.check} did not run, and an override waives that."
            raise _refusal(contract, f"{problem} Mend the rule, or give allow_waived=True.")


def _require_no_waiver(result: TableResult, contract: ContractInfo) -> None:
    if waived := next((check for check in result.checks if check.is_waived), None):
        outcome = "did not run" if waived.status is Status.UNCHECKED else "failed"
        problem = f"the check {waived.name} {outcome}, and an override waives that."
        raise _refusal(contract, f"{problem} Mend the data, or give allow_waived=True.")


def _require_all_rows(result: TableResult, contract: ContractInfo) -> None:
    advice = "or give allow_filtered=True."
    if result.where:  # Even with no row left out of this slice, whole segments may be missing.
        raise _refusal(contract, f"a filter chose the rows of schema {result.schema!r}. Check without where, {advice}")
    if result.changes and not result.changes.covers_all_rows:
        problem = f"only the rows of schema {result.schema!r} that changed after version {result.changes.since} count."
        raise _refusal(contract, f"{problem} Check without changed_since, {advice}")


def _require_unchanged(client: OntosClient, plan: Plan, contract: ContractInfo) -> Row:
    try:
        stored = client.contract(contract.ontos_id or "")
    except NotFound as error:
        raise _refusal(contract, f"it has been deleted from Ontos. {HIDDEN_DRAFTS}") from error
    if stored["version"] != contract.version:
        raise _refusal(contract, f"Ontos now holds it as version {stored['version']}. Run the checks again.")
    tables = {table.schema: table for table in plan.tables if table.contract == contract.id}
    for schema in stored["schema"]:
        if schema["name"] not in tables:
            raise _refusal(contract, f"the run did not check its schema {schema['name']!r}. Each needs a check.")
        seen = {column.name for column in tables[schema["name"]].columns}
        if new := [prop["name"] for prop in schema["properties"] if prop["name"] not in seen]:
            raise _refusal(contract, f"{schema['name']}.{new[0]} was added after the run. Run the checks again.")
    # A draft can be edited without a new version number. A plan holds what it read, unless a file took its place.
    if contract.document and not contract.from_file:
        (now,) = OntosCatalog(client).contracts([stored["id"]])
        parts = ((now.raw.get(key), contract.document.get(key)) for key in _CHECKED_PARTS)
        if any(without_secrets(stated) != without_secrets(checked) for stated, checked in parts):
            raise _refusal(contract, "its schemas, rules or assignments changed after the run. Run the checks again.")
    return stored


def _move(client: OntosClient, stored: Row, steps: Sequence[str]) -> Promotion:
    previous = current = str(stored["status"]).lower()
    ahead = steps[steps.index(current) + 1 :] if current in steps else steps
    for step in ahead:
        if not _has_reached(current, step):
            current = _step(client, stored, current, step)
    return Promotion(stored["id"], stored["name"], stored["version"], previous, current)


def _has_reached(current: str, step: str) -> bool:
    return current == step or (step in _PATH and current in _PATH[_PATH.index(step) :])


def _step(client: OntosClient, stored: Row, current: str, step: str) -> str:
    label = f"Contract {stored['name']!r} {stored['version']}"
    if current not in _PATH and client.stage_category(stored["id"]) in (None, "deprecated", "retired"):
        raise PromotionRefused(f"{label} is {current}, and a run does not bring it back. Change its status in Ontos.")
    try:
        client.change_status(stored["id"], step)
    except ServiceError as error:
        if error.status != 400 and not isinstance(error, OutcomeUnknown):
            raise
        # The answer was lost, or another run made the same move first.
        current = str(client.contract(stored["id"])["status"]).lower()
        if _has_reached(current, step):
            return current
        if error.status != 400:
            raise
        raise PromotionRefused(
            f"{label} passed, but Ontos does not move it from {current} to {step}. The built-in path is draft, "
            "proposed, approved, active: have the steps between taken in Ontos, or name them in 'via'."
        ) from error
    return step
