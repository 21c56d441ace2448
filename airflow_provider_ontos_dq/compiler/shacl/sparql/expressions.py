"""Translates SPARQL's expressions, with its three truth values: true, false and error."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence

from rdflib.term import Identifier, Literal, URIRef, Variable

from ....errors import NotCheckable
from ....model import constraints as c
from ...regex.translate import RegexError, translate
from ...request import IriMatch
from ..logic import FALSE, TRUE
from ..read.algebra import Call, Expression, Pattern
from ..read.sparql import unsupported
from .bindings import (
    ERROR,
    Bound,
    Derived,
    Stored,
    Truth,
    Values,
    both,
    describe,
    either,
    is_resource,
    negated,
    operand,
)

Bindings = Mapping[Variable, Bound]
Cases = list[tuple[c.Test, Bound]]
"""The values that an expression can have, each with its condition. If none holds, the expression is an error."""

MAX_CASES = 64

_TEXT_TESTS = {"CONTAINS": "contains", "STRSTARTS": "startswith", "STRENDS": "endswith"}
_ARITHMETIC = {"ABS": c.Function.ABS, **{sign: c.Function(sign) for sign in "+-*/"}}
_COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")
_CONDITIONS = ("!", "&&", "||", "BOUND", "IN", "NOT IN", "REGEX", *_TEXT_TESTS, *_COMPARISONS)


class Expressions:
    """``exists`` translates a pattern. ``remarks`` gathers what the query's author would not expect."""

    def __init__(self, values: Values, exists: Callable[[Pattern, Bindings], c.Test]) -> None:
        self.values, self.exists = values, exists
        self.remarks: set[str] = set()

    def truth(self, expression: Expression, bindings: Bindings) -> Truth:
        """Return when the expression is true, and when it is false."""
        if isinstance(expression, Pattern):
            return Truth.of(self.exists(expression, bindings))
        if not isinstance(expression, Call) or expression.name not in _CONDITIONS:
            return self._over([expression], bindings, lambda value: self.values.compare(value, "=", Literal(True)))
        name, arguments = expression.name, expression.arguments
        if name == "!":
            return ~self.truth(arguments[0], bindings)
        if name == "||":
            return _any([self.truth(argument, bindings) for argument in arguments])
        if name == "&&":
            return ~_any([~self.truth(argument, bindings) for argument in arguments])
        if name == "BOUND":
            return Truth.of(c.Constant(arguments[0] in bindings))
        if name in ("IN", "NOT IN"):
            found = _any([self.truth(Call("=", (arguments[0], member)), bindings) for member in arguments[1:]])
            return found if name == "IN" else ~found
        if name in _COMPARISONS:
            return self._over(arguments, bindings, lambda a, b: self._compare(a, name, b))
        return self._over(arguments, bindings, lambda *found: self._text_test(name, found))

    def cases(self, expression: Expression, bindings: Bindings) -> Cases:
        """Return the values that the expression can have."""
        if isinstance(expression, Variable):
            return [(TRUE, bindings[expression])] if expression in bindings else []
        if isinstance(expression, Identifier):
            return [(TRUE, expression)]
        if isinstance(expression, Pattern) or expression.name in _CONDITIONS:
            truth = self.truth(expression, bindings)
            return [(truth.true, Literal(True)), (truth.false, Literal(False))]
        name, arguments = expression.name, expression.arguments
        if name == "IF":
            truth = self.truth(arguments[0], bindings)
            return self._when(truth.true, arguments[1], bindings) + self._when(truth.false, arguments[2], bindings)
        found: Cases = []
        if name == "COALESCE":
            for argument in arguments:
                found += self._when(negated(either(test for test, _ in found)), argument, bindings)
            return found
        if name not in ("STR", "STRLEN", *_ARITHMETIC):
            raise unsupported(name)
        for condition, values in self._combinations(arguments, bindings):
            found += [(both(condition, test), result) for test, result in self._function(name, values)]
        return found

    def _when(self, condition: c.Test, expression: Expression, bindings: Bindings) -> Cases:
        if condition == FALSE:
            return []
        return [(both(condition, test), value) for test, value in self.cases(expression, bindings)]

    def _combinations(
        self, arguments: Sequence[Expression], bindings: Bindings
    ) -> Iterator[tuple[c.Test, list[Bound]]]:
        """Yield each choice of one value for each argument, with its condition."""
        for number, chosen in enumerate(itertools.product(*(self.cases(each, bindings) for each in arguments))):
            if number == MAX_CASES:
                raise NotCheckable(
                    f"An expression of the query has more than the limit of {MAX_CASES} cases. Split it."
                )
            if (condition := both(*(test for test, _ in chosen))) != FALSE:
                yield condition, [value for _, value in chosen]

    def _over(self, arguments: Sequence[Expression], bindings: Bindings, judge: Callable[..., Truth]) -> Truth:
        found = [(condition, judge(*values)) for condition, values in self._combinations(arguments, bindings)]
        return Truth(
            either(both(condition, truth.true) for condition, truth in found),
            either(both(condition, truth.false) for condition, truth in found),
        )

    def _compare(self, a: Bound, op: str, b: Bound) -> Truth:
        if op == "!=":
            return ~self.values.compare(a, "=", b)
        return self.values.compare(b, op.replace(">", "<"), a) if ">" in op else self.values.compare(a, op, b)

    def _are_texts(self, name: str, values: Sequence[Bound]) -> bool:
        """Return False if the function is given an IRI. Published queries do that in one branch of a condition."""
        if resource := next(filter(is_resource, values), None):
            self.remarks.add(
                f"Its query applies {name} to {describe(resource)}, which is an IRI. In SPARQL that is an error, "
                f"so this part is never true. Write {name}(STR(...)) to test the IRI's text."
            )
            return False
        for value in values:
            if self.values.kind(value) not in (c.Kind.STRING, None):
                raise NotCheckable(
                    f"The query applies {name} to {describe(value)}, which is no text. Put STR around it."
                )
        return True

    def _text_test(self, name: str, values: Sequence[Bound]) -> Truth:
        if not self._are_texts(name, values):
            return ERROR
        text = operand(values[0])
        if name in _TEXT_TESTS:
            return Truth.of(c.Comparison(text, _TEXT_TESTS[name], operand(values[1]), c.Kind.STRING))
        if not all(isinstance(value, Literal) for value in values[1:]):
            raise unsupported("REGEX with a pattern that is no constant")
        try:
            pattern = translate(*map(str, values[1:]))
        except RegexError as error:
            raise NotCheckable(f"The pattern of the query's REGEX is invalid: {error}. Correct it.") from error
        is_text = c.Defined(text, c.Kind.STRING)
        return Truth(both(is_text, c.At(text, pattern)), both(is_text, c.Not(c.At(text, pattern))))

    def _function(self, name: str, values: list[Bound]) -> Cases:
        if name == "STR":
            return [(TRUE, self._text_of(values[0]))]
        if name == "STRLEN":
            if not self._are_texts(name, values):
                return []
            return [(TRUE, Derived(c.Computed(c.Function.LENGTH, (operand(values[0]),)), c.Kind.NUMBER))]
        for value in values:
            if is_resource(value) or self.values.kind(value) not in (c.Kind.NUMBER, None):
                raise NotCheckable(f"The query does arithmetic on {describe(value)}, which is no number. Correct it.")
            if isinstance(value, Stored) and value.focus.declared_type.name in ("string", "float"):
                raise NotCheckable(
                    f"The query does arithmetic on {describe(value)}, which is a {value.focus.declared_type.name}. "
                    "That is exact only for integers, decimals and doubles. Write a SQL rule in the contract."
                )
        if name != "ABS" and len(values) == 1:
            values = [Literal(-1 if name == "-" else 1), *values]
            name = "*"
        result = c.Computed(_ARITHMETIC[name], tuple(map(operand, values)))
        return [(c.Defined(result, c.Kind.NUMBER), Derived(result, c.Kind.NUMBER))]

    def _text_of(self, value: Bound) -> Bound:
        if isinstance(value, URIRef | Literal):
            return Literal(str(value))
        if isinstance(value, Derived) and value.kind is c.Kind.STRING:
            return value
        if not isinstance(value, Stored) or value.focus.is_node:
            raise unsupported(f"STR of {describe(value)}")
        is_key = value.is_iri and self.values.references.known_referents(value.focus)
        if is_key or (value.is_iri and self.values.iri_match is not IriMatch.IRI):
            raise unsupported(f"STR of {describe(value)}, which holds only a key or a code for its IRI")
        return Derived(c.Computed(c.Function.TEXT, (value.variable,)), c.Kind.STRING)


def _any(truths: Sequence[Truth]) -> Truth:
    return Truth(either(truth.true for truth in truths), both(*(truth.false for truth in truths)))
