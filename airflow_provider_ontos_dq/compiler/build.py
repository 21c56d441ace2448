"""Compiles contracts and shapes to a plan."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import InputError, ShapesUnreadable
from ..model import constraints as c
from ..model.plan import Check, ContractInfo, Dimension, Model, Note, Plan, Severity, TablePlan, Unchecked
from .catalog import Catalog
from .check_set import CheckSet, with_check_names
from .documents import MAX_SHAPES_BYTES, Document, read_document
from .focus import Focus
from .odcs.checks import ContractChecks
from .odcs.read.model import Contract, Schema
from .odcs.read.secrets import without_secrets
from .odcs.service_levels import service_level_notes
from .references import References
from .request import AxiomSeverity, CompileRequest
from .selection import Selected, Selection
from .shacl.checks import compile_shapes
from .shacl.derived import DerivedChecks
from .shacl.misspelt_targets import MisspeltTargets
from .shacl.read.model import Ontology
from .shacl.read.reader import read_ontology
from .shacl.targets import TargetIndex
from .table_names import aliases, bare_table, server_for

# What is kept of a server. The rest may be a connection string.
_SERVER_KEYS = (
    "server",
    "type",
    "environment",
    "host",
    "account",
    "project",
    "catalog",
    "database",
    "dataset",
    "schema",
)

HadShapes = Callable[[TablePlan], bool]
"""Tells whether shapes reached a table's contract in the last plan."""
Shapes = tuple[list[Document], Ontology]


def read_shapes(request: CompileRequest, in_catalog: Callable[[], list[Document]]) -> Shapes:
    """Return the documents of a request's shape files and of a catalog, and what they say. Raises `InputError`."""
    documents = [read_document(path, MAX_SHAPES_BYTES) for path in request.shape_files] + in_catalog()
    return documents, read_ontology(documents, request.language, axioms=request.axioms != AxiomSeverity.OFF)


def compile_plan(
    request: CompileRequest,
    catalog: Catalog | None = None,
    had_shapes: HadShapes | None = None,
    shapes: Shapes | None = None,
) -> Plan:
    """Return the plan. Raises `InputError`, or `ShapesUnreadable` if the shapes are at fault and the tables known.

    ``shapes`` are from `read_shapes`, if the caller has needed them already.
    """
    selection = Selection(request, catalog or Catalog())
    try:
        documents, ontology = shapes or read_shapes(request, selection.catalog.shape_documents)
    except InputError as error:
        raise _publishable(error, selection, had_shapes) from error
    plan = _Compiler(selection, ontology, had_shapes).plan()
    files = {file.name for file in documents[: len(request.shape_files)]}
    plan = replace(plan, models=_models(documents, files, ontology, plan))
    return replace(plan, notes=(*plan.notes, *selection.catalog.notes_on_models(plan)))


def _models(documents: Sequence[Document], files: set[str], ontology: Ontology, plan: Plan) -> tuple[Model, ...]:
    reached = {name for table in plan.tables for name in table.shapes}
    shapes = defaultdict(set)
    for shape in ontology.shapes:
        for origin in shape.origins if shape.name in reached else ():
            shapes[origin].add(shape.name)
    used = {source.axiom for table in plan.tables for check in table.checks for source in check.sources}
    for axiom in ontology.axioms.all if ontology.axioms else ():
        for origin in axiom.origins if axiom.text in used else ():
            shapes[origin].add(axiom.subject)
    models = {
        Model(
            name=Path(each.name).name if each.name in files else each.name,
            sha256=hashlib.sha256(each.text.encode(errors="replace")).hexdigest(),
            ontos_id=each.ontos_id,
            shapes=tuple(sorted(shapes[each.name])),
        )
        for each in documents
    }
    return tuple(sorted(models, key=lambda model: (model.name, model.sha256)))


def _publishable(error: InputError, selection: Selection, had_shapes: HadShapes | None) -> InputError:
    """Return the error with a plan in which every table is broken, so that the failure can be published."""
    try:
        plan = _Compiler(selection, Ontology(), had_shapes).plan(failure=str(error))
    except InputError:
        return InputError(str(error))
    return ShapesUnreadable(str(error), plan)


def _broken(table: TablePlan, word: str, reason: str) -> TablePlan:
    check = Check(f"{table.schema}.{word}", f"dq:{word}", c.Broken(reason), dimension=Dimension.COVERAGE)
    return replace(table, checks=(*table.checks, check))


def _is_real_rule(check: Check, table: TablePlan) -> bool:
    """Return True if the check counts as a rule. That columns exist counts only with declared types and no shapes."""
    if check.is_derived:
        return False
    if not isinstance(check.test, c.HasColumns):
        return True
    return not table.shapes and any(column.type or column.logical for column in check.test.columns)


class _Compiler:
    def __init__(self, selection: Selection, ontology: Ontology, had_shapes: HadShapes | None) -> None:
        self.request, self.ontology, self.had_shapes = selection.request, ontology, had_shapes
        self.expects_shapes = bool(self.request.shape_files) or selection.catalog.is_connected
        self.index = TargetIndex(ontology, self.request.attach_property_shapes)
        self.contracts, self.selected = selection.resolve(self.index)
        self.references = References(
            ontology, self.index, self.request, self.contracts, selection.assigned_to, self._foreign_keys
        )
        self.misspelt_targets = MisspeltTargets(self.references)
        self.derived = ontology.axioms and DerivedChecks(ontology.axioms, self.references)
        self.unchecked: list[Unchecked] = list(selection.unchecked)
        self.notes: list[Note] = list(selection.notes)

    def plan(self, failure: str = "") -> Plan:
        if failure:
            bare = (
                bare_table(contract, Focus(schema, self.ontology), (), self.request)
                for contract, schema in self.selected
            )
            tables = [_broken(table, "shapes", failure) for table in bare]
            lost = self._lost_shapes(tables)
        else:
            tables = [self._table(contract, schema) for contract, schema in self.selected]
            lost = self._lost_shapes(tables)
            tables = self._with_gaps_marked(tables, lost)
        referred = {**(self.derived.references.tables if self.derived else {}), **self.references.tables}
        checked = {table.key for table in tables}
        reached = {name for table in tables for name in table.shapes}
        return Plan(
            contracts=_infos(self.selected, self.request),
            tables=tuple(tables),
            unchecked=with_check_names(self.unchecked),
            environment=self.request.environment,
            references=tuple(table for key, table in sorted(referred.items()) if key not in checked),
            unselected=tuple(
                sorted(
                    aliases(contract, schema)
                    for contract in self.contracts
                    for schema in contract.schemas
                    if f"{contract.id}/{schema.name}" not in checked
                )
            ),
            file_names={each.id: Path(each.location).name for each, _ in self.selected if each.from_file},
            notes=(*self.notes, *service_level_notes(contract for contract, _ in self.selected)),
            unreached=tuple(sorted(self.ontology.standalone - reached)),
            unused_axioms=(self.derived.unused() or None) if self.derived else None,
            lost_shapes=tuple(sorted(lost)),
            options=self.request.changed_options or None,
        )

    def _lost_shapes(self, tables: list[TablePlan]) -> set[str]:
        """Return the names of the contracts that shapes reached before. ``allow_unreached`` accepts their loss."""
        if not self.had_shapes or not self.expects_shapes or self.request.allow_unreached:
            return set()
        reached = {table.contract for table in tables if table.shapes}
        others = {table.contract: table for table in tables if table.contract not in reached}
        return {table.contract_name for table in others.values() if self.had_shapes(table)}

    def _table(self, contract: Contract, schema: Schema) -> TablePlan:
        row, checks = Focus(schema, self.ontology, contract), CheckSet(contract.id, schema.name)
        table = bare_table(contract, row, self.references.key(row), self.request)
        shapes = compile_shapes(row, self.index, self.references, checks)
        self.misspelt_targets.report(row, checks)
        ContractChecks(contract, schema, checks, self.references, self.request).compile()
        if self.derived:
            self.derived.add_to(checks, contract, schema)
        self.unchecked += checks.not_checked
        self.notes += checks.notes
        return replace(table, shapes=tuple(sorted(shapes)), checks=checks.checks())

    def _foreign_keys(self, contract: Contract, schema: Schema) -> dict[c.Path, list[c.Reference]]:
        """Return what the schema's relationships of one column refer to, by that column."""
        checks = CheckSet(contract.id, schema.name)
        ContractChecks(contract, schema, checks, self.references, self.request).compile()
        found: dict[c.Path, list[c.Reference]] = {}
        for test in (check.test for check in checks.checks()):
            if isinstance(test, c.Each) and isinstance(test.test, c.KeyOf):
                found.setdefault(test.path, []).append(test.test.target)
        return found

    def _with_gaps_marked(self, tables: list[TablePlan], lost: set[str]) -> list[TablePlan]:
        """Return the tables, broken if their contract has no shape or no rule.

        A schema with no check is left out and listed, unless a blocking rule of it is unchecked. Then its table stays,
        so that the rule holds back that table and no other. Axioms stand in for shapes only where there are none,
        and none were ``lost``.
        """
        by_axioms = {
            table.contract
            for table in tables
            if not self.ontology.shapes and table.contract_name not in lost
            if any(check.is_derived for check in table.checks)
        }
        reached = by_axioms | {table.contract for table in tables if table.shapes}
        ruled = by_axioms | {each.contract for each in tables if any(_is_real_rule(rule, each) for rule in each.checks)}
        blocked = {(entry.contract, entry.schema) for entry in self.unchecked if entry.severity is Severity.ERROR}
        marked = []
        for table in tables:
            if self.expects_shapes and not self.request.allow_unreached and table.contract not in reached:
                assigned = f"is assigned to {', '.join(table.classes)}" if table.classes else "is assigned to no class"
                reason = (
                    f"No shape reaches the contract {table.contract_name}: its schema {table.schema} {assigned}. "
                    "Assign it to a class that a shape targets (for a cloned version, run `ontos-dq "
                    "copy-assignments`), or give CompileOptions(allow_unreached=True) or --allow-unreached."
                )
                has_axioms = any(check.is_derived for check in table.checks)
                if has_axioms and table.contract_name in lost:
                    reason += (
                        " Shapes reached it before, so the ontology's axioms do not stand in for them. Enable their "
                        "model again. If they were removed on purpose, one run with allow_unreached confirms that."
                    )
                elif has_axioms:
                    reason += " The ontology's axioms stand in for shapes only as long as there is no shape at all."
                marked.append(_broken(table, "reached", reason))
            elif table.contract not in ruled:
                reason = (
                    f"Nothing compiled to a check on {table.schema}. Add a rule, or see what is listed as unchecked."
                )
                marked.append(_broken(table, "checked", reason))
            elif table.checks or (table.contract, table.schema) in blocked:
                marked.append(table)
            else:
                reason = "No check compiled for this schema, so its table is not read. Declare its columns."
                self.unchecked.append(Unchecked("dq:checked", table.key, reason, severity=None))
                self.unchecked = [
                    replace(entry, schema=None)
                    if (entry.contract, entry.schema) == (table.contract, table.schema)
                    else entry
                    for entry in self.unchecked
                ]
        return marked


def _infos(selected: Selected, request: CompileRequest) -> tuple[ContractInfo, ...]:
    infos = {}
    for contract, schema in selected:
        server = server_for(contract, schema, request)
        if contract.id not in infos or server:
            infos[contract.id] = ContractInfo(
                id=contract.id,
                name=contract.name,
                version=contract.version,
                ontos_id=contract.ontos_id,
                server=server and without_secrets({key: str(server[key]) for key in _SERVER_KEYS if server.get(key)}),
                from_file=contract.from_file,
            )
    documents = {contract.id: contract.raw for contract, _ in selected}
    return tuple(
        replace(
            info,
            document=without_secrets({key: value for key, value in documents[info.id].items() if key != "servers"}),
        )
        for info in infos.values()
    )
