"""Groups a report's checks by class and property, by table and column, and by shape."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..model.plan import Unchecked
from ..model.verdicts import Status, Verdict, verdict_of_unchecked, worst
from .summary import CheckSummary, Notice, TableSummary, worst_first
from .text import blocking_first

_LABELS = (Verdict.BROKEN, Verdict.FAILED, Verdict.WARNED, Status.UNCHECKED, Verdict.PASSED, Status.UNTESTED)


def tally(labels: Iterable[str]) -> dict[str, int]:
    """Count the labels of checks or tables, the worst first."""
    counts = Counter(labels)
    return {label: counts[label] for label in _LABELS if counts[label]}


@dataclass(frozen=True)
class Group:
    """A class with its properties, or a table with its columns. None stands for neither."""

    name: str | None
    parts: list[tuple[str | None, list[CheckSummary]]]
    notices: list[tuple[TableSummary, Notice]]
    """What is wrong with its tables as a whole, such as that one is empty."""
    unchecked: list[Unchecked]
    tally: Mapping[str, int]
    verdict: Verdict

    @classmethod
    def of(
        cls, name: str | None, members: Iterable[tuple[str | None, CheckSummary]], tables: Sequence[TableSummary]
    ) -> Group:
        parts: dict[str | None, list[CheckSummary]] = defaultdict(list)
        for part, summary in members:
            parts[part].append(summary)
        ordered = [(part, worst_first(checks)) for part, checks in parts.items()]
        ordered.sort(key=lambda pair: (-pair[1][0].verdict.rank, pair[0] is None, pair[0]))
        checks = {summary for checks in parts.values() for summary in checks}
        notices = [(table, notice) for table in tables for notice in table.notices]
        unchecked = blocking_first(dict.fromkeys(entry for table in tables for entry in table.unchecked))
        verdicts = [*(summary.verdict for summary in checks), *(notice.verdict for _, notice in notices)]
        verdicts += map(verdict_of_unchecked, unchecked)
        labels = [*(summary.label for summary in checks), *(Status.UNCHECKED for _ in unchecked)]
        return cls(name, ordered, notices, unchecked, tally(labels), worst(verdicts))


def classes_of(summary: CheckSummary) -> list[str]:
    """Return the classes that a check bears on: its table's own, and those that its shapes target."""
    targeted = (source.class_iri for source in summary.check.sources if source.class_iri)
    return list(dict.fromkeys([*summary.table.classes, *targeted]))


def properties_of(table: TableSummary) -> Iterator[tuple[CheckSummary, list[str]]]:
    """Yield each check with its properties. A contract's rule has those of its column."""
    assigned = {".".join(column.path): column.iris for column in table.plan.columns}
    for summary in table.checks:
        named = [source.property_iri for source in summary.check.sources if source.property_iri]
        yield summary, list(dict.fromkeys(named or assigned.get(summary.check.column or "", ())))


def names_of(summary: CheckSummary, properties: Sequence[str]) -> list[str]:
    """Return the IRIs of a check's classes and properties, and its shapes and rules."""
    return list(dict.fromkeys([*classes_of(summary), *properties, *(source.id for source in summary.check.sources)]))


def table_words(table: TableSummary) -> str:
    """Return the names by which the filter finds what is said of a table as a whole: those of all its checks."""
    names = (name for pair in properties_of(table) for name in names_of(*pair))
    return " ".join(dict.fromkeys([*table.plan.classes, *table.plan.shapes, *names]))


def unchecked_words(
    entries: Iterable[Unchecked], classes: Mapping[tuple[str | None, str | None], Sequence[str]]
) -> str:
    """Return the names by which the filter finds constraints that were not checked, with their tables' classes."""
    names: list[str | None] = []
    for each in entries:
        names += [each.constraint, each.name, each.source, each.property_iri, each.check, each.message]
        names += classes.get((each.contract, each.schema), ())
    return " ".join(dict.fromkeys(filter(None, names)))


def by_meaning(tables: Sequence[TableSummary]) -> list[Group]:
    """Return a group for each class, the worst first. A class has every check of the tables assigned to it."""
    members: dict[str | None, list[tuple[str | None, CheckSummary]]] = defaultdict(list)
    holders: dict[str | None, dict[TableSummary, None]] = defaultdict(dict)
    for table in tables:
        for class_iri in _or_none(table.plan.classes):
            holders[class_iri][table] = None
        for summary, properties in properties_of(table):
            for class_iri in _or_none(classes_of(summary)):
                holders[class_iri][table] = None
                members[class_iri] += [(iri, summary) for iri in _or_none(properties)]
    groups = [Group.of(name, members[name], list(own)) for name, own in holders.items() if name or members[name]]
    return sorted(groups, key=lambda group: (-group.verdict.rank, group.name is None, group.name))


def _or_none(iris: Sequence[str]) -> Sequence[str | None]:
    return iris or [None]


def by_place(tables: Sequence[TableSummary]) -> dict[str, list[tuple[TableSummary, Group]]]:
    """Return each contract's tables, the worst first."""
    contracts = defaultdict(list)
    for table in sorted(tables, key=lambda table: -table.verdict.rank):
        group = Group.of(table.plan.table, ((summary.check.column, summary) for summary in table.checks), [table])
        contracts[table.plan.contract].append((table, group))
    return contracts


def _is_of(entry: Unchecked, shape: str) -> bool:
    return entry.source == shape or entry.source.startswith(f"{shape} on ")


def by_shape(tables: Sequence[TableSummary]) -> list[tuple[str, list[tuple[TableSummary, dict[str, int]]]]]:
    """Return each shape, with its tables and how its checks did there. What was not checked counts too."""
    shapes = defaultdict(list)
    for table in tables:
        own = defaultdict(set)
        for summary in table.checks:
            for source in summary.check.sources:
                own[source.id].add(summary)
        for shape in table.plan.shapes:
            unchecked = [Status.UNCHECKED for entry in table.unchecked if _is_of(entry, shape)]
            shapes[shape].append((table, tally([*(summary.label for summary in own[shape]), *unchecked])))
    return sorted(shapes.items(), key=lambda pair: pair[0])
