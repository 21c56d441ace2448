"""Compares a version of a contract with the versions that it was cloned from, and with its file.

When Ontos clones a contract, it drops the assignments, classifications, partition columns, keys, options and rules. It
leaves no trace of that, so a loss looks the same as a steward's decision. Retiring the earlier version settles it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..compiler.catalog import Remarks, pointer_to
from ..compiler.odcs.read.model import Contract, Property, Schema
from ..compiler.odcs.read.quality import unchecked_severity
from ..compiler.odcs.service_levels import states_freshness
from ..model.plan import Note, NoteKind, Severity
from ..wording import local_name
from .rules.translating import rule_stem

_MEANING = ("metric", "rule", "arguments", "query", "implementation")


@dataclass(frozen=True)
class Ancestor:
    contract: Contract
    retired: bool


class _Loss(NamedTuple):
    what: str
    name: str
    """One word for it, in the name that waives it."""
    prop: Property | None
    remedy: str
    severity: Severity | None = Severity.ERROR


def with_inherited(contract: Contract, ancestors: Sequence[Ancestor]) -> Contract:
    """Return the contract with the masking and the partition columns of its ancestors, where it states none.

    :param ancestors: The parent, the parent's parent, and so on.
    """
    schemas = (_inherit(schema, [old for _, old in _earlier(schema, ancestors)]) for schema in contract.schemas)
    return replace(contract, schemas=tuple(schemas))


def _earlier(schema: Schema, ancestors: Sequence[Ancestor]) -> list[tuple[Ancestor, Schema]]:
    """Return the same table in earlier versions. It may have been renamed in the contract, or moved."""
    pairs = ((each, old) for each in ancestors for old in each.contract.schemas)
    return [(each, old) for each, old in pairs if old.name == schema.name or old.table == schema.table]


def _inherit(schema: Schema, earlier: Sequence[Schema]) -> Schema:
    def inherit_masking(prop: Property) -> Property:
        history = (prop, *(old for each in earlier for old in each.properties if old.name == prop.name))
        classified = next((each for each in history if each.raw.get("classification")), prop)
        return _masked(prop) if classified.sensitive else prop

    partitions = next((each.partition_columns for each in (schema, *earlier) if each.partition_columns), ())
    if not set(partitions) <= {prop.column for prop in schema.properties}:
        partitions = ()
    return replace(schema, properties=tuple(map(inherit_masking, schema.properties)), partition_columns=partitions)


def _masked(prop: Property) -> Property:
    return replace(prop, sensitive=True, properties=tuple(map(_masked, prop.properties)))


def losses(contract: Contract, stored: Contract, ancestors: Sequence[Ancestor]) -> Remarks:
    """Return what the ancestors had and the contract lacks. It is unchecked, or a note once the ancestor is retired.

    :param contract: The contract as it is checked, which may be a file that takes the place of ``stored``.
    :param stored: The contract as Ontos has it, with nothing inherited.
    """
    remarks = Remarks()
    for schema in contract.schemas:
        _note_inherited(remarks, contract, schema, stored)
        seen = set()
        for ancestor, old in _earlier(schema, ancestors):
            version = ancestor.contract.version
            for what, name, prop, remedy, severity in _lost(contract, schema, old):
                source = f"{schema.name}.{prop.name}" if prop else schema.name
                if (source, what, severity) in seen:
                    continue
                seen.add((source, what, severity))
                text = f"Version {contract.version} lacks {what}, which version {version} has."
                if ancestor.retired:
                    remarks.notes.append(Note(NoteKind.DEACTIVATED, source, text, contract.id, schema.name))
                else:
                    reason = f"{text} Ontos drops it from a clone. {remedy}, or retire version {version}."
                    pointer, stem = pointer_to(schema, prop), rule_stem(prop, name)
                    remarks.not_checked(
                        contract, schema, "ontos:clone", source, reason, pointer, severity=severity, stem=stem
                    )
            if ancestor.retired:
                break
    return remarks


def _note_inherited(remarks: Remarks, contract: Contract, schema: Schema, stored: Contract) -> None:
    own = next((each for each in stored.schemas if each.name == schema.name), schema)
    if schema.partition_columns and not own.partition_columns and not contract.from_file:
        text = (
            f"Version {contract.version} has no partition column, so that of an earlier version is used: "
            f"{', '.join(schema.partition_columns)}. Mark the partition column in Ontos."
        )
        remarks.assumed(contract, schema, schema.name, text)
    unmasked = {prop.name for prop in own.properties if not prop.sensitive}
    masked = [p.name for p in schema.properties if p.sensitive and p.name in unmasked and "classification" not in p.raw]
    if masked:
        text = (
            f"Version {contract.version} has no classification for {', '.join(masked)}. The values stay masked, as in "
            "an earlier version. Classify the columns in Ontos."
        )
        remarks.assumed(contract, schema, schema.name, text)


def _lost(contract: Contract, schema: Schema, old: Schema) -> Iterator[_Loss]:
    copy = f"Run `ontos-dq copy-assignments {contract.id}`"
    again = "Add it again in Ontos"
    columns = {prop.name: prop for prop in schema.properties}
    pairs: list[tuple[Property | None, Schema | Property]] = [(None, old)]
    pairs += [(columns[prop.name], prop) for prop in old.properties if prop.name in columns]
    names = {rule.get("name") for _, rule in _rules(schema)} - {None}
    if old.primary_key and not schema.primary_key and not contract.from_file:
        yield _Loss(f"the primary key ({', '.join(old.primary_key)})", "primaryKey", None, again)
    for prop, before in pairs:
        now = prop or schema
        for iri in sorted(_assignments(before) - _assignments(now)):
            yield _Loss(f"the assignment to {iri}", local_name(iri), prop, copy)
        if contract.from_file:  # The file states the rules, and Ontos's clone did not touch it.
            continue
        for option in before.raw.get("logicalTypeOptions", {}):
            if option not in now.raw.get("logicalTypeOptions", {}):
                yield _Loss(f"the option {option}", option, prop, again)
        for key in _entries(before, "relationships"):
            if key.get("to") not in [each.get("to") for each in _entries(now, "relationships")]:
                yield _Loss(f"the foreign key to {key.get('to')}", "foreignKey", prop, again)
        for rule in _entries(before, "quality"):
            if rule.get("name") not in names and _meaning(rule) not in map(_meaning, _entries(now, "quality")):
                title = str(rule.get("name") or rule.get("metric") or rule.get("type"))
                yield _Loss(f"the rule {title!r}", title, prop, again, unchecked_severity(rule))


def rules_only_in_ontos(file: Contract, stored: Contract) -> Remarks:
    """Return the named rules that Ontos has and the file that takes its place lacks, such as one added in the form."""
    remarks = Remarks()
    in_file = [rule for schema in file.schemas for _, rule in _rules(schema)]
    names, meanings = {rule.get("name") for rule in in_file}, [_meaning(rule) for rule in in_file]
    reason = f"The rule is only in Ontos, and {file.location} takes the place of its rules. Add it to the file."
    for schema in file.schemas:
        columns = {prop.name: prop for prop in schema.properties}
        for column, rule in (pair for old in stored.schemas if old.name == schema.name for pair in _rules(old)):
            if rule.get("name") and rule["name"] not in names and _meaning(rule) not in meanings:
                prop, constraint = columns.get(column), f"odcs:{rule.get('type')}"
                pointer, stem, severity = (
                    pointer_to(schema, prop),
                    rule_stem(prop, rule["name"]),
                    unchecked_severity(rule),
                )
                remarks.not_checked(
                    file, schema, constraint, rule["name"], reason, pointer, severity=severity, stem=stem
                )
        if states_freshness(stored) and not states_freshness(file):
            remarks.not_checked(file, schema, "odcs:freshness", "slaProperties", reason)
    return remarks


def _rules(schema: Schema) -> list[tuple[str, Mapping[str, Any]]]:
    """Return a table's rules, each with the name of its column, which is empty for a rule on the table."""
    on_columns = [(prop.name, rule) for prop in schema.properties for rule in _entries(prop, "quality")]
    return [*(("", rule) for rule in _entries(schema, "quality")), *on_columns]


def _assignments(element: Schema | Property) -> set[str]:
    """Return the IRIs of a table, or of a column and its fields."""
    fields = element.properties if isinstance(element, Property) else ()
    return set(element.iris).union(*map(_assignments, fields))


def _entries(element: Schema | Property, key: str) -> list[Mapping[str, Any]]:
    entries = element.raw.get(key)
    return [entry for entry in entries if isinstance(entry, Mapping)] if isinstance(entries, list) else []


def _meaning(rule: Mapping[str, Any]) -> list[Any]:
    return [rule.get(key) for key in _MEANING]
