"""Random tables, the RDF graph that each one means, and random shapes for them.

The graph follows the manual and shares no code with the product: a row is a focus node, NULL is no value, an array
is a set of values, a struct is a nested node, and a key stands for the row it refers to. The shapes stay clear of the
cases in which docs/shacl.md says that pySHACL is no reference.
"""

import itertools
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal

from rdflib import RDF, BNode, Graph, Literal, Namespace, URIRef

from tests.proof.project import EX

NS = Namespace(EX)
KEYS = {"Part": [1, 2], "SparePart": [3]}
"""The keys in two more tables. The second class is a subclass of the first."""


@dataclass(frozen=True)
class Family:
    types: tuple
    values: tuple
    datatype: str = ""
    has_text: bool = False
    term: object = Literal


FAMILIES = {
    "integer": Family(("int", "bigint"), (-3, 0, 1, 2, 10, 120), "integer", True),
    "decimal": Family(("decimal(6,2)",), tuple(map(Decimal, ("-0.25", "0.01", "1.75", "10.05"))), "decimal", True),
    "double": Family(("double",), (-1.5, 0.1, 2.0, 1e21), "double"),
    "string": Family(("string",), ("", "a", "ab", "B", "o'k\\", "é😀", "a b"), "string", True),
    "boolean": Family(("boolean",), (True, False), "boolean", True),
    "date": Family(("date",), (date(1999, 12, 31), date(2020, 2, 29), date(2020, 3, 1)), "date", True),
    "moment": Family(("timestamp",), tuple(datetime(2020, 1, 1, h, tzinfo=UTC) for h in (0, 9, 23)), "dateTime"),
    "numeral": Family(
        ("string",),
        ("-3", "2", "9", "10", "x"),
        "integer",
        True,
        lambda text: Literal(text if text == "x" else int(text)),
    ),
    "link": Family(("string",), (f"{EX}red", f"{EX}green", "urn:x:blue"), term=URIRef),
    "key": Family(("int", "bigint"), (1, 2, 3, 4), term=lambda key: NS[f"part{key}"]),
}
PATTERNS = ("^a", "b$", "^[a-z]*$", "[0-9]{2}", "^.?$", "^-|e", "(0|1)[.-]", "^..$", "^[^a]+$")
BOUNDS = ("minInclusive", "minExclusive", "maxInclusive", "maxExclusive")


@dataclass(eq=False)
class Property:
    name: str
    family: str
    """A key of `FAMILIES`, or ``struct``."""
    fields: list = field(default_factory=list)
    columns: dict = field(default_factory=dict)

    def walk(self):
        return [self, *(inner for child in self.fields for inner in child.walk())]


def columns_of(parent):
    return {name: ddl for child in parent.fields for name, ddl in child.columns.items()}


class Table:
    def __init__(self, random, rows):
        self.random, self.names = random, (f"p{number}" for number in itertools.count())
        self.root = Property("Thing", "struct", self._fields(2))
        self.rows = [self._struct(self.root) for _ in range(rows)]
        self.graph, self.rows_of = Graph(), {}
        for name, keys in KEYS.items():
            for key in keys:
                self.graph.add((NS[f"part{key}"], RDF.type, NS[name]))
        for number, row in enumerate(self.rows):
            self._describe(NS[f"row{number}"], self.root, row, number)

    def _fields(self, depth):
        pick = self.random
        families = [*pick.sample(sorted(FAMILIES), 2 + depth), *["struct"] * depth]
        families += [families[0], families[1], "integer"][: 1 + depth]
        return [self._property(family, depth) for family in families]

    def _property(self, family, depth):
        pick = self.random
        new = Property(next(self.names), family, self._fields(depth - 1) if family == "struct" else [])
        struct = f"struct<{','.join(f'{name}:{ddl}' for name, ddl in columns_of(new).items())}>"
        for number in range(pick.choice((1, 1, 1, 2))):
            ddl = struct if new.fields else pick.choice(FAMILIES[family].types)
            new.columns[f"{new.name}__{number}"] = f"array<{ddl}>" if pick.random() < 0.4 else ddl
        return new

    def _struct(self, parent):
        return {name: self._cell(child, ddl) for child in parent.fields for name, ddl in child.columns.items()}

    def _cell(self, owner, ddl):
        pick = self.random
        if pick.random() < 0.2:
            return None
        if ddl.startswith("array"):
            return [self._cell(owner, "") for _ in range(pick.randrange(4))]
        return self._struct(owner) if owner.fields else pick.choice(FAMILIES[owner.family].values)

    def _describe(self, node, owner, cells, row):
        self.graph.add((node, RDF.type, NS[class_of(owner)]))
        self.rows_of[node] = {row}
        for child in owner.fields:
            for cell in (cells[name] for name in child.columns):
                for value in cell if isinstance(cell, list) else [cell]:
                    if value is None:
                        continue
                    term = BNode() if child.fields else FAMILIES[child.family].term(value)
                    self.graph.add((node, NS[child.name], term))
                    self.rows_of.setdefault((child.name, term), set()).add(row)
                    if child.fields:
                        self._describe(term, child, value, row)


def class_of(struct):
    return struct.name.capitalize()


class Shapes:
    """Every shape is named after the targeted one that it serves: ``:S7``, ``:S7-1``, ``:S7-2``."""

    def __init__(self, random, table, count):
        self.random, self.root = random, table.root
        self.lines = [
            ":SparePart rdfs:subClassOf :Part . :Thing rdfs:subClassOf :Middle .",
            ":Middle rdfs:subClassOf :Top .",
        ]
        self.objects_of = {}
        for owner in self.root.walk()[1:]:
            datatype = FAMILIES[owner.family].datatype if not owner.fields else ""
            said = f"sh:path :{owner.name}" + f" ; sh:datatype xsd:{datatype}" * bool(datatype)
            self.lines.append(f":Vocabulary a sh:NodeShape ; sh:property [ {said} ] .")
        self.names = [f"S{number}" for number in range(count)]
        for name in self.names:
            self.name, self.numbers = name, itertools.count()
            target, focus = self._target()
            self.lines.append(f":{name} a sh:NodeShape ; {target} ; {self._of_value(focus, 3)} .")

    def text(self, name=None):
        return "\n".join(line for line in self.lines if not name or line.split()[0].split("-")[0] == f":{name}")

    def _target(self):
        pick, chance = self.random, self.random.random()
        owner = pick.choice([found for found in self.root.walk() if found.fields])
        child = pick.choice(owner.fields)
        if chance < 0.1:
            self.objects_of[self.name] = child.name
            return f"sh:targetObjectsOf :{child.name}", child
        if chance < 0.2:
            return f"sh:targetSubjectsOf :{child.name}", owner
        if chance < 0.3:
            return f"sh:targetClass :{class_of(owner)}", owner
        if chance < 0.35:
            self.lines.append(f":{self.name} a rdfs:Class . :Thing rdfs:subClassOf :{self.name} .")
            return 'rdfs:label "implicit"', self.root
        return f"sh:targetClass :{pick.choice(('Thing', 'Middle', 'Top'))}", self.root

    def _named(self, body):
        name = f":{self.name}-{next(self.numbers)}"
        off = " ; sh:deactivated true" * (self.random.random() < 0.02)
        self.lines.append(f"{name} {body}{off} .")
        return name

    def _node(self, focus, depth):
        return self._named(self._of_value(focus, depth))

    def _of_value(self, focus, depth):
        pick = self.random
        if depth > 0 and pick.random() < 0.35:
            word = pick.choice(("not", "and", "or", "xone", "node"))
            if word in ("not", "node"):
                return f"sh:{word} {self._node(focus, depth - 1)}"
            return f"sh:{word} ( {' '.join(self._node(focus, depth - 1) for _ in range(pick.randint(1, 3)))} )"
        return self._of_struct(focus, depth) if focus.fields else self._of_scalar(focus.family)

    def _of_struct(self, focus, depth):
        pick, chance = self.random, self.random.random()
        if chance < 0.06:
            allowed = [f":{child.name}" for child in pick.sample(focus.fields, len(focus.fields) - 1)]
            own = self._named(f"sh:path {allowed.pop()}")
            return f"sh:closed true ; sh:property {own} ; sh:ignoredProperties ( rdf:type {' '.join(allowed)} )"
        if chance < 0.16 and focus is not self.root:
            kinds = ("nodeKind sh:BlankNode", "nodeKind sh:IRIOrLiteral", "datatype xsd:string", "minLength 1")
            return (
                f"sh:{pick.choice((*kinds, 'class :Part', f'class :{class_of(focus)}', 'in ( 1 )', 'minInclusive 1'))}"
            )
        if chance < 0.22:
            path, end = self._path(focus)
            disjoint = f"sh:path {path} ; sh:qualifiedValueShapesDisjoint true"
            return "sh:property " + " , ".join(self._named(f"{disjoint} ; {self._qualified(end, 1)}") for _ in "ab")
        path, end = self._path(focus)
        return f"sh:property {self._named(f'sh:path {path} ; {self._of_values(focus, end, depth)}')}"

    def _path(self, focus):
        pick = self.random
        steps = [pick.choice(focus.fields)]
        while steps[-1].fields and pick.random() < 0.5:
            steps.append(pick.choice(steps[-1].fields))
        end = steps[-1]
        if len(steps) > 1:
            return f"( {' '.join(f':{step.name}' for step in steps)} )", end
        alike = [other for other in focus.fields if other.family == end.family != "struct" and other is not end]
        if alike and pick.random() < 0.15:
            return f"[ sh:alternativePath ( :{end.name} :{alike[0].name} ) ]", end
        return f":{end.name}", end

    def _qualified(self, end, depth):
        side = self.random.choice(("Min", "Max"))
        count = self.random.randint(0, 1) + (side == "Min")
        return f"sh:qualifiedValueShape {self._node(end, depth - 1)} ; sh:qualified{side}Count {count}"

    def _of_values(self, focus, end, depth):
        pick, chance = self.random, self.random.random()
        family = "integer" if end.family == "numeral" else end.family
        others = [other for other in focus.fields if other.family == family]
        if chance < 0.18:
            return pick.choice((f"sh:minCount {pick.randint(1, 3)}", f"sh:maxCount {pick.randint(0, 2)}"))
        if chance < 0.3:
            return self._qualified(end, depth)
        if chance < 0.5 and others:
            ordered = ("lessThan", "lessThanOrEquals") * (family not in ("struct", "link", "key"))
            return f"sh:{pick.choice(('equals', 'disjoint', *ordered))} :{pick.choice(others).name}"
        return self._of_value(end, depth - 1)

    def _of_scalar(self, name):
        pick, family = self.random, FAMILIES[name]
        if name == "key":
            return f"sh:class :{pick.choice(sorted(KEYS))}"
        terms = [family.term(value).n3() for value in family.values]
        options = [
            f"in ( {' '.join(pick.sample(terms, pick.randint(1, len(terms))))} )",
            f"hasValue {pick.choice(terms)}",
        ]
        if name == "link":
            return "sh:" + pick.choice((*options, "nodeKind sh:IRI", "nodeKind sh:BlankNode", 'pattern "re+n"'))
        foreign = {"numeral": "integer", "date": "boolean"}.get(name, "date")
        options.append(f"datatype xsd:{pick.choice((family.datatype, foreign))}")
        options.append(f"nodeKind sh:{pick.choice(('Literal', 'BlankNodeOrIRI', 'IRIOrLiteral'))}")
        limits = terms[:-1] if name == "numeral" else terms
        if name in ("integer", "decimal", "numeral"):
            limits = [*limits, "1.5", "-0.251", "3000000000"]
        options += [f"{pick.choice(BOUNDS)} {pick.choice(limits)}"] * 3
        if family.has_text:
            flags = ' ; sh:flags "i"' * (pick.random() < 0.3)
            options += [
                f'pattern "{pick.choice(PATTERNS)}"{flags}',
                f"{pick.choice(('min', 'max'))}Length {pick.randint(1, 4)}",
            ]
        return f"sh:{pick.choice(options)}"
