"""Shortens an engine's error to one sentence that is fit for logs and catalogs."""

from __future__ import annotations

import re

SPARK_SQL = "Rules are Spark SQL."
NOT_FINITE = "[NOT_FINITE]"
"""The error that users' SQL is made to raise where the local engine would mistake NaN or infinity."""
_NOT_SPARK = re.compile(r"UNRESOLVED_ROUTINE|PARSE_SYNTAX_ERROR|UNSUPPORTED_DATATYPE|[Uu]nknown function")
_MAX_LENGTH = 500
# Engines quote the value that they could not cast or parse.
_QUOTED_VALUE = re.compile(
    r"""(?i)\b(value|string|text|parse|parsing|cast|from) (['"])"""
    r"""(?:.*\2(?= (?:of the|to value of) )|.*?(?<!\\)\2(?=[ .:,]|$))"""
)
_BARE_VALUE = re.compile(
    r"(?<=\bvalue )-?\d\S*|-?\d\S*(?= is too (?:large|small)| cannot be represented)|(?<=invalid timestamp: ).*"
)
_SAIL_UNKNOWN_NAME = re.compile(r"attribute ObjectName\(\[(.*)]\) is missing from the schema")


def describe(error: BaseException) -> str:
    """Return the first line of an error, with the values that engines are known to quote masked."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    causes = [line for line in lines if line.startswith(": ")]  # Py4J puts the Java error after its own preamble.
    text = (causes or lines or [type(error).__name__])[0].removeprefix(": ")
    if unknown := _SAIL_UNKNOWN_NAME.match(text):
        name = ".".join(re.findall(r'Identifier\("(.*?)"\)', unknown[1]))
        text = f"Unknown column: {name}. Correct the name, or add the column"
    text = re.sub(r"^.*Lost task.*?\): |[;\s]*SQLSTATE: \w+.*", "", text)
    text = _BARE_VALUE.sub("***", _QUOTED_VALUE.sub(r"\1 '***'", text))[:_MAX_LENGTH].rstrip(".") + "."
    return f"{text} {SPARK_SQL}" if _NOT_SPARK.search(text) and SPARK_SQL not in text else text


def error_class(error: BaseException | str) -> str:
    """Return the name that the engine gives an error, such as ``[CAST_INVALID_INPUT]``, or nothing."""
    text = error if isinstance(error, str) else describe(error)
    found = re.match(r"([\w.]+: )?\[[A-Z]+_[A-Z_.]+]", text) or re.match(
        r"(Cast|Arithmetic|Execution) (error|overflow)", text
    )
    return found[0] if found else ""


def without_data(description: str) -> str:
    """Return the message for users' SQL that failed on the rows. It can put any value into an error, in any way."""
    if (kind := error_class(description)) == NOT_FINITE:
        return (
            "The local engine does not compute corr, a moving window or this percentile as Spark does, as some value "
            "is NaN or infinite. Leave out those rows, or run the rule on Databricks."
        )
    return (
        f"The rule failed while reading the rows{f' ({kind})' if kind else ''}. The engine's message may hold data, "
        "so run its SQL by hand to see it. If a value does not convert, use try_cast."
    )
