"""Rewrites the rules that Ontos wrote as ordinary ODCS rules, each on the table and column that it is about.

Ontos's form has no field for a table or a column. It files a new rule under the contract's first table, and with each
save it copies the rules of columns there too. So a rule is placed by the names in its SQL, and copies are left out.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

from ...compiler.catalog import SOME_COLUMN, Catalog, Remarks, pointer_to, source_id
from ...compiler.odcs.read.model import Contract, Property, Schema
from ...compiler.odcs.read.quality import ARGUMENTS, unchecked_severity
from ...errors import NotCheckable
from ...model.plan import Note, NoteKind
from ...sql.types import quote
from . import forms
from .forms import Translation

if TYPE_CHECKING:
    from .sql import Condition

Rule = dict[str, Any]

OPTIONS = (
    *("minLength", "maxLength", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("multipleOf", "format", "timezone", "minItems", "maxItems"),
)
"""The ``logicalTypeOptions`` that Ontos keeps on the property itself."""

_EXPORTED_WITH_EVERY_COLUMN = {"partitioned", "partitionKeyPosition", "primaryKeyPosition", "physicalName", "tags"}
_METRICS = {*ARGUMENTS, "duplicateCount", "validValues"}
_REPLACED = {"type", "rule", "query", *forms.THRESHOLDS}
_WRITE_A_CONDITION = "Edit the rule in Ontos, and write its Rule Expression as a SQL condition, such as: {} IS NOT NULL"
_HIDDEN_QUERY = (
    "The rule also has a query, which Ontos's form hides unless the type is sql. "
    "Edit the rule, and choose that type to run the query or to clear it."
)
_NAME_OR_CONDITION = (
    "An export writes a query's name and its Rule Expression in the same place, so this may be either. "
    "To check it as a condition, make it a rule of its own. If it is a name, reword it."
)
_IDENTITY = ("type", "name", "rule", "query", "description", "implementation")


@dataclass(frozen=True, eq=False)
class StoredRule:
    """A rule, with the table and the column that it is filed under."""

    rule: Rule
    schema: Schema | None = None
    """None when Ontos does not say where the rule is."""
    prop: Property | None = None
    obstacle: str = ""
    """Why it cannot be checked, if that is known before it is read."""

    @property
    def owner(self) -> Rule:
        """The mapping whose ``quality`` holds the rule."""
        assert self.schema
        return editable(self.prop or self.schema)

    @property
    def text(self) -> str:
        """The profiler leaves ``rule`` empty for most DQX functions, and puts the function in ``name``."""
        return str(self.rule.get("rule") or self.rule.get("name") or "").strip()

    @property
    def title(self) -> str:
        return str(self.rule.get("name") or self.rule.get("id") or self.text)[:100]


def rule_stem(prop: Property | None, title: str) -> str:
    """Return a rule's column and title, as they stand in the name by which an override waives it."""
    return ".".join(filter(None, (prop.column if prop else "", re.sub(r"\W+", "_", title).strip("_")[:100])))


def editable(element: Schema | Property) -> Rule:
    """Return the mapping that a schema or a property was read from."""
    return cast(Rule, element.raw)


def _is_copy(copy: Mapping[str, Any], original: Mapping[str, Any]) -> bool:
    """Return True if one rule is a copy of another. It may lack the thresholds, which Ontos's form drops on saving."""
    if not copy.get("name") and not copy.get("rule"):
        return False  # An import has left too little of the rule to tell it from others.
    limits = forms.odcs_thresholds(copy)
    return all(copy.get(key) == original.get(key) for key in _IDENTITY) and limits in (
        {},
        forms.odcs_thresholds(original),
    )


def without_copies(rules: Sequence[StoredRule]) -> list[StoredRule]:
    """Leave out the copies that Ontos made of a rule. A copy whose severity was edited goes back to the column."""
    kept = [placed for placed in rules if placed.prop]
    for placed in sorted((each for each in rules if not each.prop), key=lambda p: not forms.odcs_thresholds(p.rule)):
        twins = [
            each for each in kept if (each.prop or each.schema is placed.schema) and _is_copy(placed.rule, each.rule)
        ]
        if not twins:
            kept.append(placed)
        elif all(twin.rule.get("severity") != placed.rule.get("severity") for twin in twins):
            kept.append(replace(twins[0], rule={**twins[0].rule, "severity": placed.rule.get("severity")}))
    return kept


def replaces(new: StoredRule, old: StoredRule) -> bool:
    """Return True if one rule is an edit of another. Ontos adds the edit, and leaves the old rule on its column."""
    same = [bool(old.rule.get(key)) and old.rule[key] == new.rule.get(key) for key in ("name", "description")]
    if old.schema is None:
        return all(same)
    return any(same) and new.prop is not None and new.prop is old.prop


class OntosExports(Catalog):
    """The catalog of a compilation that has no connection. A contract file may still be one that Ontos exported."""

    def translate_file(self, file: Contract) -> Remarks:
        return translate_rules(file)


def translate_rules(contract: Contract, unplaced: Sequence[Rule] = ()) -> Remarks:
    """Rewrite the ``quality`` lists of a contract in place, and return what was assumed and what cannot run.

    Ordinary ODCS rules stay as they are.

    :param unplaced: Rules for which Ontos gives no table or column.
    """
    return _Translator(contract).run(unplaced)


def _condition(text: str) -> Condition | None:
    from .sql import Condition  # The SQL parser is slow to import, and most contracts do not need it.

    return Condition.parse(text)


def _looks_exported(prop: Property) -> bool:
    """Return True if a column has the keys that Ontos's export always writes, and the name that it makes up."""
    return prop.raw.keys() >= _EXPORTED_WITH_EVERY_COLUMN and prop.column == prop.name.replace(" ", "_").lower()


class _Translator:
    def __init__(self, contract: Contract) -> None:
        self.contract = contract
        self.remarks = Remarks()
        columns = [prop for schema in contract.schemas for prop in schema.properties]
        self.exported = bool(columns) and all(map(_looks_exported, columns))
        for prop in columns:
            if self.exported and (options := {key: editable(prop).pop(key) for key in OPTIONS if key in prop.raw}):
                editable(prop).setdefault("logicalTypeOptions", {}).update(options)

    def run(self, unplaced: Sequence[Rule]) -> Remarks:
        found = list(self._written_by_ontos())
        kept: list[StoredRule] = []
        failures: list[tuple[StoredRule, str]] = []
        distinct = without_copies([*found, *map(StoredRule, unplaced)])
        for placed in [*distinct, *filter(None, map(self._other_field, distinct))]:
            try:
                kept.append(self._translate(placed))
            except NotCheckable as reason:
                failures.append((placed, str(reason)))
        for placed in found:
            placed.owner["quality"] = [rule for rule in placed.owner["quality"] if rule is not placed.rule]
        for placed in kept:
            rules = placed.owner.get("quality") or []
            if isinstance(rules, list) and placed.rule not in rules:
                placed.owner["quality"] = [*rules, placed.rule]
        for number, (placed, why) in enumerate(failures, 1):
            if not any(replaces(each, placed) for each in kept):
                self._report(placed, placed.title or f"unnamed rule {number}", why)
        return self.remarks

    def _written_by_ontos(self) -> Iterator[StoredRule]:
        for schema in self.contract.schemas:
            for prop in (*schema.properties, None):
                rules = (prop or schema).raw.get("quality")
                if not isinstance(rules, list):
                    continue
                for rule in rules:
                    if isinstance(rule, dict) and self._is_from_ontos(rule, schema):
                        yield StoredRule(rule, schema, prop)

    def _is_from_ontos(self, rule: Rule, schema: Schema) -> bool:
        """Return True if Ontos wrote the rule. Outside its exports, the rule must be in one of its forms."""
        if self.contract.ontos_id or not isinstance(rule.get("rule"), str):
            return bool(self.contract.ontos_id)
        if self.exported or forms.is_word(rule["rule"]) or rule.get("type") == "sql":
            return True
        condition = _condition(rule["rule"])
        return bool(condition and rule["rule"] not in _METRICS and not condition.on(schema).unknown)

    def _other_field(self, placed: StoredRule) -> StoredRule | None:
        """Return the query or the condition that a rule has beside the one that its type names. The form keeps both."""
        rule, text = placed.rule, str(placed.rule.get("rule") or "")
        if not (rule.get("query") and text):
            return None
        other: Rule = {key: rule[key] for key in ("severity", "dimension", "businessImpact", "tags") if key in rule}
        if rule.get("type") != "sql":
            other |= {"type": "sql", "name": f"{placed.title}_query"}
            return replace(placed, rule=other, obstacle=_HIDDEN_QUERY)
        if text == rule.get("name"):
            return None
        condition = _condition(text)
        if condition and not condition.is_a_label(self.contract.schemas):
            other |= {"type": "library", "rule": text, "name": f"{placed.title}_condition"}
            return replace(placed, rule=other, obstacle="" if rule.get("name") else _NAME_OR_CONDITION)
        if rule.get("name"):
            said = f"Its query is checked. Its Rule Expression, {text[:200]!r}, is no SQL condition, and is not."
            self.remarks.notes.append(Note(NoteKind.DESCRIPTIVE, placed.title, said, self.contract.id))
        return None

    def _translate(self, placed: StoredRule) -> StoredRule:
        rule = placed.rule
        placed, translation = self._read(placed)
        title = placed.title or "unnamed rule"
        if rule.get("type") == "sql" and rule.get("rule") and translation.assumed:
            rule.setdefault("name", rule["rule"])  # An export has no names, and gives a query's name as its rule.
        for key in _REPLACED:
            rule.pop(key, None)
        rule.update(translation.keys)
        if translation.assumed and placed.schema:
            self.remarks.assumed(self.contract, placed.schema, title, translation.assumed)
        return placed

    def _read(self, placed: StoredRule) -> tuple[StoredRule, Translation]:
        """Return where the rule belongs and what it means. Raises `NotCheckable`."""
        rule, text = placed.rule, placed.text
        kind = rule.get("type") or "library"
        if placed.obstacle:
            raise NotCheckable(placed.obstacle)
        if kind == "sql" and rule.get("query") and not self._lost_its_threshold(rule):
            return self._by_its_query(placed), forms.query_rule(rule)
        is_ordinary = kind == "text" or rule.get("implementation") or (kind == "sql" and rule.get("query"))
        if is_ordinary or rule.get("metric") or (rule.get("rule") and text in _METRICS):
            keys = {key: rule[key] for key in ("type", "rule", "query") if key in rule}
            return self._as_stored(placed), Translation(keys | forms.odcs_thresholds(rule))
        if forms.is_word(text):
            placed = self._as_stored(placed, forms.needs_column(text))
            return placed, forms.word_rule(text, rule, self._column_in_advice(placed))
        return self._read_condition(placed)

    def _lost_its_threshold(self, rule: Rule) -> bool:
        """Return True if an import dropped the rule's threshold. A rule from Ontos's form always has a dimension."""
        imported = source_id(self.contract.raw) and not {"dimension", "severity"} <= rule.keys()
        return bool(imported and not forms.odcs_thresholds(rule))

    def _read_condition(self, placed: StoredRule) -> tuple[StoredRule, Translation]:
        text = placed.text if placed.rule.get("rule") else ""
        if placed.prop and not placed.prop.name.isidentifier() and text.startswith(f"{placed.prop.name} "):
            text = text.replace(placed.prop.name, quote(placed.prop.name), 1)
        phrase = forms.profiler_phrase(text)
        condition = _condition(phrase[0] if phrase else text)
        if not condition:
            what = f"{text[:200]!r} is neither a condition on a row nor a known rule" if text else "is empty"
            raise NotCheckable(f"Its Rule Expression {what}. {self._advice(placed)}")
        placed, sql = self._by_its_columns(placed, condition)
        return placed, phrase[1] if phrase else forms.condition_rule(placed.rule, sql)

    def _by_its_columns(self, placed: StoredRule, condition: Condition) -> tuple[StoredRule, str]:
        schemas = [placed.schema] if placed.prop and placed.schema else self.contract.schemas
        readings = [(schema, condition.on(schema)) for schema in schemas]
        fitting = [pair for pair in readings if not pair[1].unknown]
        if not fitting:
            tables = {name.lower() for schema in self.contract.schemas for name in (schema.name, schema.table)}
            if all(tables.intersection(map(str.lower, reading.unknown)) for _, reading in readings):
                raise NotCheckable(
                    "Its condition reads the columns of another table, and a condition sees one row of one table. "
                    "In Ontos, give the rule the type sql and a query that counts the bad rows."
                )
            nearest = min((reading.unknown for _, reading in readings), key=len, default=("",))
            raise NotCheckable(
                f"Its condition names {nearest[0]}, which is not a column of the same table in the contract. "
                "Correct the rule in Ontos, or add the column to the schema."
            )
        example = f"{fitting[-1][0].name}.{fitting[-1][1].columns[0].name}"
        schema = self._choose(placed, [each for each, _ in fitting], "condition", f"before a column, as in {example}")
        reading = next(reading for each, reading in fitting if each is schema)
        prop = placed.prop or (reading.columns[0] if len(reading.columns) == 1 else None)
        return replace(placed, schema=schema, prop=prop), reading.sql

    def _choose(self, placed: StoredRule, fitting: Sequence[Schema], what: str, where: str) -> Schema:
        """Return the one table that a rule's SQL fits. Of several, take the one that it is filed under, and say so."""
        if len(fitting) == 1:
            return fitting[0]
        choice = (
            f"Its {what} fits the tables {', '.join(each.name for each in fitting)}. To choose one, edit the rule in "
            f"Ontos, and write the table {where}."
        )
        own = next((each for each in fitting if each is placed.schema), None)
        if own is None:
            raise NotCheckable(choice)
        self.remarks.assumed(self.contract, own, placed.title, f"It is checked on {own.name} only. {choice}")
        return own

    def _by_its_query(self, placed: StoredRule) -> StoredRule:
        from .sql import schemas_meant_by_placeholder, schemas_read_by

        query = str(placed.rule["query"])
        may_move = placed.schema is None or not (placed.prop or forms.odcs_thresholds(placed.rule))
        may_mean_table = may_move and not forms.COLUMN_PLACEHOLDER.search(query)
        if may_mean_table and (meant := schemas_meant_by_placeholder(query, self.contract.schemas)):
            return replace(placed, schema=self._choose(placed, meant, "query", "in place of {object}"))
        read = schemas_read_by(query, self.contract.schemas)
        if read and may_move and not any(schema is placed.schema for schema in read):
            return replace(placed, schema=read[0])
        return self._as_stored(placed)

    def _as_stored(self, placed: StoredRule, needs_column: bool = False) -> StoredRule:
        if placed.schema is None:
            raise NotCheckable(
                "Ontos cannot export this contract, and only its export says which table and column a rule is on. "
                + self._advice(placed)
            )
        if needs_column and placed.prop is None:
            raise NotCheckable(f"The rule {placed.text} is on no column. {self._advice(placed)}")
        return placed

    def _advice(self, placed: StoredRule) -> str:
        advice = _WRITE_A_CONDITION.format(self._column_in_advice(placed))
        return f"{advice}. If the contract was imported, giving its file too restores the rules that Ontos lost."

    def _column_in_advice(self, placed: StoredRule) -> str:
        """Return a rule's column as SQL that leads back to it, wherever the form files the rule."""
        if not (placed.schema and placed.prop):
            return "my_table.my_column"
        name = placed.prop.column
        columns = [prop.column.lower() for schema in self.contract.schemas for prop in schema.properties]
        parts = (placed.schema.name, name) if columns.count(name.lower()) > 1 else (name,)
        return ".".join(part if part.isidentifier() else quote(part) for part in parts)

    def _report(self, placed: StoredRule, title: str, reason: str) -> None:
        constraint = f"odcs:{placed.rule.get('type') or 'library'}"
        schemas = [placed.schema] if placed.schema else self.contract.schemas
        severity, stem = unchecked_severity(placed.rule), rule_stem(placed.prop, title)
        for schema in schemas:
            column_unknown = not placed.prop and (not placed.schema or forms.needs_column(placed.text))
            pointer = SOME_COLUMN if column_unknown else pointer_to(schema, placed.prop)
            self.remarks.not_checked(
                self.contract, schema, constraint, title, reason, pointer, severity=severity, stem=stem
            )
            if len(schemas) > 1:  # It is one rule, so one override waives it on every table.
                entry = self.remarks.unchecked.pop()
                self.remarks.unchecked.append(replace(entry, check=entry.check.removeprefix(f"{schema.name}.")))
