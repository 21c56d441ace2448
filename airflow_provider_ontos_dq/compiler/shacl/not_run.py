"""Reports what a shape holds and no check runs.

A constraint that the table's data could break is unchecked, and has the severity that its check would have had. A wrong
annotation warns. What no data could violate is a note.
"""

from __future__ import annotations

from ...errors import NotCheckable
from ...model import constraints as c
from ...model.plan import Check, Dimension, NoteKind, Severity, Source
from ...wording import local_name
from ..check_set import CheckSet
from ..references import References
from .conformance import MAX_SHAPE_NESTING, Binder, Budget, Context, NotOnValues, Placed
from .contents import inner_shapes, worst_severity
from .navigation import NoColumn
from .read import rules as r
from .read.model import Omission, Ontology, Shape
from .targets import Targeted, describes_own_value

_ALLOW_PARTIAL = (
    "For a table that holds only part of its class, give CompileOptions(allow_partial=True) or --allow-partial."
)


def note_deactivated(shape: Shape, checks: CheckSet) -> None:
    checks.note(NoteKind.DEACTIVATED, shape.name, "The shape is switched off by sh:deactivated.")


def skip_shape(shape: Shape, target: str, reason: str, ontology: Ontology, checks: CheckSet, stem: str = "") -> None:
    """List a whole shape, whose target cannot be followed."""
    if shape.deactivated:
        note_deactivated(shape, checks)
    else:
        severity = worst_severity(shape, ontology)
        checks.unchecked(
            target, shape.name, reason, name=shape.title, message=shape.message, severity=severity, stem=stem
        )


def source_of(at: Placed, targeted: Targeted) -> Source:
    shape, parameter = at.shape, at.parameter
    path = f"sh:path {shape.path_text} ; " if shape.path_text else ""
    property_iri = shape.property_iri if shape.path_text and not describes_own_value(shape) else targeted.property_iri
    text, inner = f"{path}{parameter.name} {parameter.text}", inner_shapes(parameter, at.focus.ontology)
    return Source(targeted.shape.name, targeted.class_iri, property_iri, text, inner=inner)


def _stem(at: Placed) -> str:
    """Return a constraint's columns, as in the name of its check. A property with no column gives its own name."""
    names = []
    for steps in at.shape.path or [[r.Step(at.shape.first_property)] if at.shape.first_property else []]:
        places, rest = [at.focus], [local_name(step.iri) for step in steps]
        for step in steps:
            inner = [column for place in places for column in place.by_property.get(step.iri, ())]
            if step.inverse or not inner:
                break
            places, rest = inner, rest[1:]
        names += [".".join(filter(None, (place.label, *rest))) for place in places]
    return "+".join(dict.fromkeys(filter(None, names)))


class NotRun:
    """Serves one targeted shape. A ``reporter`` is the outermost constraint, whose check holds all that is in it."""

    def __init__(self, targeted: Targeted, references: References, checks: CheckSet, budget: Budget) -> None:
        self.targeted, self.references, self.checks, self.budget = targeted, references, checks, budget
        self.ontology, self.source = references.ontology, targeted.shape.name

    def account_for(self, binder: Binder, reporter: Placed) -> None:
        """Report all that the binding of one constraint left out."""
        for at, error in binder.remainder.omitted:
            self.omit(at, reporter, error)
        self._remarks(binder)
        if binder.navigator.missing:
            self._missing(binder, self._severity(reporter), is_relevant=not self.targeted.values_only)

    def in_condition(self, binder: Binder, is_relevant: bool, may_be_meant: bool) -> None:
        """Report what a ``sh:targetWhere`` left out. On a table that it never selects, only a typo matters."""
        if is_relevant:
            self._remarks(binder)
        if binder.navigator.missing and (is_relevant or may_be_meant):
            self._missing(binder, worst_severity(self.targeted.shape, self.ontology), is_relevant)

    def omit(self, at: Placed, reporter: Placed, error: NotCheckable) -> None:
        """Report a constraint that cannot run."""
        rule = at.parameter.rule
        if not at.parameter.constrains:
            self._silent(at)
        elif isinstance(error, NotOnValues):
            text = (
                f"Its {at.parameter.name} is not run here. The table has a class of its own, so it takes only the "
                "constraints on values from its contract's class."
            )
            self.checks.note(NoteKind.INAPPLICABLE, self.source, text)
        elif isinstance(error, NoColumn):
            self._no_column(at, reporter, error)
        elif isinstance(rule, r.HasProperty) and self.ontology[rule.shape] not in at.context.stack:
            self._omit_all(self.ontology[rule.shape], at, reporter, error)
        else:
            self._unchecked(at, str(error), self._severity(reporter))

    def _severity(self, reporter: Placed) -> Severity:
        parameter = reporter.parameter
        if parameter.is_target:
            return worst_severity(reporter.shape, self.ontology)
        if isinstance(parameter.rule, r.HasProperty):
            return worst_severity(self.ontology[parameter.rule.shape], self.ontology)
        return parameter.severity or reporter.shape.severity

    def _no_column(self, at: Placed, reporter: Placed, error: NoColumn) -> None:
        """Report a constraint that needs a value. A property that every row must have makes a broken check."""
        shape, rule = at.shape, at.parameter.rule
        is_elsewhere = at.focus.is_row and shape.first_property in self.targeted.elsewhere
        is_required = at.context.required and isinstance(rule, r.Counted) and rule.requires_value
        if self.targeted.values_only or is_elsewhere:
            return
        if self.references.request.allow_partial:
            self._unchecked(at, str(error), None)
        elif is_required and not error.in_other_table:
            reason = (
                f"{self.source} requires {shape.path_text}, and no column is assigned to it. "
                f"Assign one. {_ALLOW_PARTIAL}"
            )
            sources = (source_of(at, self.targeted),)
            check = Check("", at.parameter.name, c.Broken(reason), dimension=Dimension.COMPLETENESS, sources=sources)
            names = (".".join(local_name(step.iri) for step in steps) for steps in shape.path or ())
            self.checks.add(check, stem="+".join(names))
        else:
            self._unchecked(at, f"{error} {_ALLOW_PARTIAL}", self._severity(reporter))

    def _omit_all(self, child: Shape, parent: Placed, reporter: Placed, error: NotCheckable) -> None:
        """List each constraint of a property shape whose parent cannot run."""
        self.budget.spend()
        inner = Context((*parent.context.stack, child), required=False)
        if child.deactivated:
            note_deactivated(child, self.checks)
        elif len(inner.stack) >= MAX_SHAPE_NESTING:
            self._unchecked(parent, str(error), self._severity(reporter))
        else:
            for parameter in child.parameters:
                at = Placed(child, parameter, parent.focus, inner)
                self.omit(at, at if reporter is parent else reporter, error)

    def _unchecked(self, at: Placed, reason: str, severity: Severity | None) -> None:
        shape, parameter, source = at.shape, at.parameter, source_of(at, self.targeted)
        self.checks.unchecked(
            parameter.name,
            f"{source.id} on {shape.path_text}" if shape.path_text else source.id,
            reason,
            source.property_iri,
            name=parameter.title or shape.title,
            message=parameter.message or shape.message,
            text=source.text,
            severity=severity,
            stem=".".join(filter(None, (_stem(at), parameter.identifier))),
        )

    def _missing(self, binder: Binder, severity: Severity, is_relevant: bool) -> None:
        """Note each property that has no column. If a column looks like it, its rules were probably meant to run."""
        for holder, iri in binder.navigator.missing:
            lookalike = self.references.lookalikes.of(holder).get(iri)
            if lookalike and (lookalike.misspelt or is_relevant):
                is_meant = lookalike.misspelt or (lookalike.is_unassigned and not self.references.request.allow_partial)
                self._path(iri, lookalike.column, lookalike.reason(iri), severity if is_meant else None)
            elif not holder.is_row and not holder.fields:
                reason = f"The contract declares no fields of {holder.label}, so none is assigned to <{iri}>. Add them."
                self._path(iri, holder.label, reason, None if self.references.request.allow_partial else severity)
            elif is_relevant:
                place = f" of {holder.label}" if holder.label else ""
                if holder.is_row and not holder.is_same_table(self.targeted.focus):
                    place = f" of {holder.element.name}"
                text = f"No column{place} is assigned to <{iri}>, so it has no value to judge."
                self.checks.note(NoteKind.INAPPLICABLE, self.source, text)

    def _path(self, iri: str, column: str, reason: str, severity: Severity | None) -> None:
        self.checks.unchecked("sh:path", f"{self.source} on <{iri}>", reason, iri, severity=severity, stem=column)

    def _remarks(self, binder: Binder) -> None:
        for shape in binder.remainder.deactivated:
            note_deactivated(shape, self.checks)
        for remark in binder.remainder.remarks:
            self.checks.note(NoteKind.ASSUMED, self.source, remark)
        for at in binder.remainder.silent:
            self._silent(at)

    def _silent(self, at: Placed) -> None:
        """Report a term that asks nothing of a table's data."""
        parameter = at.parameter
        if parameter.deactivated:
            called = parameter.title or parameter.message
            constraint = f"{parameter.name} {called!r}" if called else parameter.name
            self.checks.note(NoteKind.DEACTIVATED, self.source, f"Its {constraint} is switched off by sh:deactivated.")
        elif isinstance(parameter.rule, r.Describes):
            self.checks.note(NoteKind.DESCRIPTIVE, self.source, parameter.rule.note)
        elif parameter.omission is Omission.SETTING:
            self._unchecked(at, parameter.problem, None)
        else:
            place = f" on {at.shape.path_text}" if at.shape.path_text else ""
            text = f"Its {parameter.name}{place} is left out. {parameter.problem}"
            self.checks.note(NoteKind.INAPPLICABLE, self.source, text)
