"""Compiles a contract's rule that calls one of DQX's check functions, and guards the SQL in its arguments."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ...errors import InvalidRule
from ...model import constraints as c
from ...model.plan import Check
from ...sql.types import quote
from ..user_sql.guard import parse_expression, parse_query, refuse_code_in_value
from ..user_sql.orderings import orderings_in
from .element import ContractElement
from .read import quality
from .read.loader import Plain

# What DQX adds to a check that it stores. These only describe.
_STORAGE_KEYS = ("run_config_name", "created_at", "rule_fingerprint", "rule_set_fingerprint")
_RULE_KEYS = ("name", "criticality", "check", "filter", "message_expr", "user_metadata", *_STORAGE_KEYS)
_CALL_KEYS = ("function", "arguments", "for_each_column")
# Which argument of a function takes the property that the rule stands on. For any other function it is "column".
_COLUMN_ARGUMENT = {
    **dict.fromkeys(
        ("sql_expression", "sql_query", "has_valid_schema", "compare_datasets", "is_older_than_col2_for_n_days")
    ),
    **dict.fromkeys(("is_unique", "foreign_key"), "columns"),
}
_SQL_KEYS = ("query", "expression", "filter", "row_filter", "ref_row_filter", "message_expr")
_LIMITS = ("limit", "min_limit", "max_limit")
# DQX may read any other string as SQL, even a limit or an item of a list.
_NEVER_SQL = ("function", "name", "criticality", "user_metadata", "msg", "regex", *_STORAGE_KEYS)
_VIEW_PLACEHOLDER = re.compile(r"\{\{\s*\w+\s*\}\}")


def dqx_check(element: ContractElement, implementation: Any) -> Check:
    """Return the check for one DQX rule, without thresholds. Raises `InvalidRule`."""
    body = _as_dqx_reads_it(implementation)
    if isinstance(body, dict) and "function" in body:
        call = {key: body.pop(key) for key in _CALL_KEYS if key in body}
        body["check"] = call
    if not _is_one_check(body):
        raise InvalidRule("a rule for dqx needs one check with a function and arguments. Correct it.", "implementation")
    for keys, known in ((body, _RULE_KEYS), (body["check"], _CALL_KEYS)):
        if unknown := [key for key in keys if key not in known and not key.startswith("x-")]:
            raise quality.unknown("key of a DQX check in this place", unknown[0], known, "implementation")
    _guard(body)
    _name_columns(element, body["check"])
    name, severity = str(body.pop("name", "")), quality.severity(body.pop("criticality", None))
    return Check(name, "odcs:custom", c.DqxRule(body, _orderings(body)), severity=severity)


def _is_one_check(body: Any) -> bool:
    call = body.get("check") if isinstance(body, dict) else None
    return (
        isinstance(call, dict)
        and isinstance(call.get("function"), str)
        and isinstance(call.get("arguments", {}), dict)
        and isinstance(body.get("user_metadata", {}), dict)
    )


def _guard(body: Mapping[str, Any]) -> None:
    for key, text in _strings("", body):
        try:
            if key in _SQL_KEYS:
                plain = _VIEW_PLACEHOLDER.sub("dq_view", text) if key == "query" else text
                parsed = parse_query(plain) if key == "query" else parse_expression(plain)
                if parsed.text != plain:  # DQX gets the text as it is, so nothing can be blanked out.
                    raise InvalidRule("the SQL has a nested comment, or one with a backslash. Remove it.")
            else:
                refuse_code_in_value(text)
        except InvalidRule as error:
            raise InvalidRule(f"in {key}, {error}", "implementation") from error


def _orderings(body: Mapping[str, Any]) -> tuple[c.Ordering, ...]:
    """Return what a rule puts in order: in its SQL, against a limit, or for a minimum or a maximum."""
    call, arguments = body["check"], body["check"]["arguments"]
    texts = [_VIEW_PLACEHOLDER.sub("dq_view", text) for key, text in _strings("", body) if key in _SQL_KEYS]
    for column in filter(None, [arguments.get("column"), *(call.get("for_each_column") or ())]):
        texts += [f"({column}) < ({arguments[key]})" for key in _LIMITS if isinstance(arguments.get(key), str)]
        if str(arguments.get("aggr_type")).lower() in ("min", "max"):
            texts.append(f"max({column})")
    found: list[c.Ordering] = []
    for text in texts:
        for parse in (parse_expression, parse_query):
            with contextlib.suppress(InvalidRule):  # DQX also takes a limit that is no SQL, such as a time.
                found += orderings_in(parse(text).tree)
    return tuple(dict.fromkeys(found))


def _strings(key: str, value: Any) -> Iterator[tuple[str, str]]:
    """Yield each string that DQX could read as SQL, with the key that it stands under."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(key, item)
    elif isinstance(value, dict):
        is_dqx_own = key in ("", "check", "arguments")
        for name, item in value.items():
            if not is_dqx_own:
                yield key, name
                yield from _strings(key, item)
            elif name not in _NEVER_SQL:
                yield from _strings(name, item)


def _name_columns(element: ContractElement, call: dict[str, Any]) -> None:
    """Replace the contract's names by the table's, and add the rule's own property where no column is given."""
    arguments = call.setdefault("arguments", {})
    physical = {prop.name: quote(prop.column) for prop in element.schema.properties if prop.name != prop.column}
    if isinstance(arguments.get("column"), str):
        arguments["column"] = physical.get(arguments["column"], arguments["column"])
    for names in (arguments.get("columns"), call.get("for_each_column")):
        if isinstance(names, list):
            names[:] = [physical.get(name, name) if isinstance(name, str) else name for name in names]
    implied = _COLUMN_ARGUMENT.get(call["function"], "column")
    if element.path and implied and not (arguments.keys() & {"column", "columns"} or call.get("for_each_column")):
        column = ".".join(map(quote, element.path))
        arguments[implied] = column if implied == "column" else [column]


def _as_dqx_reads_it(value: Any) -> Any:
    """Return YAML values with the types that DQX's own loader would give them."""
    if isinstance(value, Mapping):
        return {key: _as_dqx_reads_it(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_as_dqx_reads_it(item) for item in value]
    if not isinstance(value, Plain):
        return value
    if value.is_number and len(value) < 100:
        return int(value) if value.lstrip("+-").isdecimal() else float(value)
    return str(value) if value.boolean is None else value.boolean
