"""A change to users' SQL that leaves the rest of its text as it was written."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from sqlglot import exp

from ....sql.types import SqlType


@dataclass(frozen=True)
class Wrap:
    """A template for an expression's text, which stands in it as ``{0}``."""

    node: exp.Expr
    template: str


class TextOf(Protocol):
    def __call__(self, node: exp.Expr, /, *more: Wrap) -> str:
        """Return an expression's text with the wraps that it has so far, and then these."""


def literally(text: str) -> str:
    """Return text as it must stand in a template."""
    return text.replace("{", "{{").replace("}", "}}")


def checked(number: SqlType) -> str:
    """Return a template that rounds as Spark does, and fails for a value outside the type.

    The call changes no value. Sail would drop a bare cast inside a comparison, and inside a CASE its time to plan
    would double with each cast around another.
    """
    return f"greatest(CAST({{0}} AS {number.ddl}), CAST(NULL AS {number.ddl}))"


def whole_call(node: exp.Expr) -> exp.Expr:
    """Return a function's call together with its ``WITHIN GROUP``, ``FILTER`` and ``OVER``."""
    while isinstance(node.parent, exp.WithinGroup | exp.Filter | exp.Window) and node.arg_key == "this":
        node = node.parent
    return node
