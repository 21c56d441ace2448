"""Gives the compiler the shapes and contracts that are in Ontos."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from ..compiler.catalog import Remarks
from ..compiler.documents import Document
from ..compiler.odcs.read.model import Contract
from ..compiler.odcs.read.reader import read_contract
from ..model.plan import Note, NoteKind, Plan
from .assignments import Assignments
from .class_links import ClassLinks
from .client import OntosClient, Row
from .directory import Directory, is_retired
from .lineage import Ancestor, losses, rules_only_in_ontos, with_inherited
from .odcs import contract_mapping, entities_of
from .rules.restoring import add_rules_and_keys, read_export
from .rules.translating import OntosExports, translate_rules
from .shapes import Ontologies, read_ontologies, uploaded_twice

_NO_EXPORT = (
    "Ontos cannot export this contract, and only its export has the foreign keys that are set on single columns. "
    "If there are any, they are not checked: add them to the schema's relationships in Ontos."
)
_HIDDEN_SLA = (
    "The contract has SLA entries, which only Ontos's export shows, and Ontos cannot export this contract. "
    "If one is about freshness, stale data passes. Give the contract's file too."
)


class OntosCatalog(OntosExports):
    """Asks Ontos for each thing once, so make a new one for each compilation."""

    is_connected = True

    def __init__(self, client: OntosClient) -> None:
        self._client = client
        self._assignments = Assignments(client)
        self._directory = Directory(client, self._assignments)
        self._ontologies: Ontologies | None = None
        self._stored: dict[str, tuple[Contract, Remarks]] = {}
        self._ancestors: dict[str, list[Ancestor]] = {}

    def shape_documents(self) -> list[Document]:
        """Return the enabled models and the collections that people edit."""
        if self._ontologies is None:
            self._ontologies = read_ontologies(self._client, collections=self._assignments.collections)
        return list(self._ontologies.documents)

    def notes_on_models(self, plan: Plan) -> list[Note]:
        """Name the files that were uploaded again, which in Ontos adds a model and replaces none."""
        return uploaded_twice(self._ontologies.models, plan) if self._ontologies else []

    def contracts(self, ids_or_names: Sequence[str]) -> list[Contract]:
        """Return contracts by name, ``NAME@VERSION`` or id. A name alone means the version in force."""
        return self._inheriting(self._load(self._directory.resolve(reference.strip()) for reference in ids_or_names))

    def assigned_to(self, iris: Collection[str]) -> list[Contract]:
        """Return one version of each contract assigned to one of these IRIs, then the tables linked directly."""
        return self._inheriting(self._links(iris, rows_only=True).contracts)

    def linked_to(self, iris: Collection[str]) -> tuple[list[Contract], Remarks]:
        """Return the contracts and tables that any link to these IRIs leads to, and the links that lead to none."""
        links = self._links(iris, rows_only=False)
        return self._inheriting(links.contracts), links.remarks

    def remarks_on(self, contract: Contract) -> Remarks:
        """Return what was assumed about a contract's rules, which of them cannot run, and what its clone lost."""
        remarks = Remarks()
        if contract.ontos_id:
            stored, on_rules = self._stored[contract.ontos_id]
            remarks.extend(rules_only_in_ontos(contract, stored) if contract.from_file else on_rules)
            remarks.extend(losses(contract, stored, self._ancestors[contract.ontos_id]))
        return remarks

    def _links(self, iris: Collection[str], rows_only: bool) -> ClassLinks:
        return ClassLinks(self._client, self._assignments, self._directory, self._load, iris, rows_only)

    def _inheriting(self, contracts: list[Contract]) -> list[Contract]:
        new = [each.ontos_id for each in contracts if each.ontos_id and each.ontos_id not in self._ancestors]
        self._directory.families(self._directory.possible_clones(new))  # Fetches them several at a time.
        self._ancestors.update({contract_id: self._ancestors_of(contract_id) for contract_id in new})
        return [with_inherited(each, self._ancestors.get(each.id, [])) for each in contracts]

    def _ancestors_of(self, contract_id: str) -> list[Ancestor]:
        """Return the versions that a contract was cloned from. Past a retired one, only their columns are read."""
        rows = self._directory.ancestors(contract_id)
        compared = next((index + 1 for index, row in enumerate(rows) if is_retired(row)), len(rows))
        contracts = self._load(row["id"] for row in rows[:compared])
        for stored in self._client.each(self._directory.contract, [row["id"] for row in rows[compared:]]):
            contracts.append(read_contract(contract_mapping(stored, {}), _location(stored)))
        return [Ancestor(contract, is_retired(row)) for contract, row in zip(contracts, rows, strict=True)]

    def _load(self, contract_ids: Iterable[str]) -> list[Contract]:
        """Return contracts as Ontos has them, with nothing inherited."""
        wanted = list(dict.fromkeys(contract_ids))
        new = [contract_id for contract_id in wanted if contract_id not in self._stored]
        fetched = self._client.each(self._directory.contract, new)
        mappings = [
            contract_mapping(row, self._assignments.of_contract(row["id"], entities_of(row))) for row in fetched
        ]
        self._stored.update(
            zip(new, self._client.each(self._rebuild, zip(fetched, mappings, strict=True)), strict=True)
        )
        return [self._stored[contract_id][0] for contract_id in wanted]

    def _rebuild(self, parts: tuple[Row, Row]) -> tuple[Contract, Remarks]:
        stored, mapping = parts
        export = read_export(self._client, stored["id"])
        self._assignments.require_current(stored, export)
        unplaced = add_rules_and_keys(self._client, mapping, stored.get("qualityRules") or [], export)
        contract = read_contract(mapping, _location(stored), ontos_id=stored["id"])
        remarks = translate_rules(contract, unplaced)
        if export is None:
            remarks.notes.append(Note(NoteKind.ASSUMED, contract.name, _NO_EXPORT, contract.id))
            # With any entry, ``sla`` is a mapping. It shows only four names of Ontos's own, with no unit or element.
            if stored.get("sla") is not None and not stored.get("slaProperties"):
                for schema in contract.schemas:
                    remarks.not_checked(contract, schema, "odcs:freshness", "slaProperties", _HIDDEN_SLA)
        return contract, remarks


def _location(stored: Row) -> str:
    return f"Ontos contract {stored['name']} {stored['version']}"
