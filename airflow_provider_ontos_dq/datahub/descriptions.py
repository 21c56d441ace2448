"""The Markdown descriptions of datasets and fields, laid out as DataHub's source does, so that the two agree."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .elements import Element, column_values, entries, listed, text


def prose(value: Any) -> str:
    """Return a description as Markdown. ODCS allows a text, or a mapping of labelled texts."""
    if not isinstance(value, Mapping):
        return value.strip() if isinstance(value, str) else ""
    labels = dict.fromkeys(["purpose", "usage", "limitations", *value])
    texts = {label: value[label].strip() for label in labels if isinstance(value.get(label), str)}
    return _paragraphs(*(_after(f"**{label}**: ", words) for label, words in texts.items()))


def dataset_description(contract: Element, schema: Element) -> str:
    return _paragraphs(
        prose(schema.get("description")),
        _after("**Grain:** ", text(schema, "dataGranularityDescription").strip()),
        prose(contract.get("description")),
        _after("**Guidance for AI and analysts:**\n\n", _guidance(contract.get("context"), schema.get("context"))),
    )


def field_description(field: Element) -> str:
    logic = text(field, "transformLogic").strip()
    fence = _fence(logic, 3)
    derivation = _after(" ", text(field, "transformDescription").strip())
    derivation += logic and f"\n\n{fence}sql\n{logic}\n{fence}"
    values = (
        entry if isinstance(entry, Mapping) else {"value": entry}
        for entry in listed(field, "enum")
        if entry is not None
    )
    return _paragraphs(
        prose(field.get("description")),
        _after("**Derivation:**", derivation),
        _bullets("Allowed values", (_allowed_value(entry, field) for entry in values if "value" in entry)),
    )


def _guidance(*given: Any) -> str:
    contexts = [context if isinstance(context, Mapping) else {"instructions": context} for context in given]
    constraints = (_line(entry, "constraint") for context in contexts for entry in entries(context, "constraints"))
    statements = (
        f"Q: {question}{_after(' A: ', _line(entry, 'answer'))}"
        for context in contexts
        for entry in entries(context, "verifiedStatements")
        if (question := _line(entry, "question"))
    )
    return _paragraphs(
        *(text(context, "instructions").strip() for context in contexts),
        _bullets("Constraints", constraints),
        _bullets("Verified Q&A", statements),
    )


def _allowed_value(entry: Element, field: Element) -> str:
    value = column_values(entry["value"], field)
    if isinstance(value, Mapping | list):
        return ""
    shown = value if isinstance(value, str) and value and value == " ".join(value.split()) else json.dumps(value)
    fence, label = _fence(shown, 1), _line(entry, "label")
    code = f" {shown} " if "`" in (shown[0], shown[-1]) else shown
    named = f" ({label})" if label not in ("", shown) else ""
    return f"{fence}{code}{fence}{named}{_after(': ', _line(entry, 'description'))}"


def _fence(code: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", code))])


def _line(element: Element, key: str) -> str:
    return " ".join(text(element, key).split())


def _after(lead: str, words: str) -> str:
    return words and lead + words


def _bullets(title: str, lines: Iterable[str]) -> str:
    return _after(f"**{title}:**", "".join(_after("\n- ", line) for line in lines))


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
