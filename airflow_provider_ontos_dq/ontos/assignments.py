"""Reads semantic links, which say what class or property a contract, schema, table or column is assigned to."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from ..compiler.odcs.read.model import SEMANTIC_ASSIGNMENT
from ..errors import ServiceError
from .client import OntosClient, Row
from .errors import MissingPermission

log = logging.getLogger(__name__)

CONTRACT, SCHEMA, PROPERTY = "data_contract", "data_contract_schema", "data_contract_property"
TABLE, COLUMN = "uc_table", "uc_column"
ASSET = "asset"

_REBUILD = "Choose Rebuild Graph in Ontos's settings, which it needs after loading demo data, and try again."
_ONTOS = "http://ontos.app/ontology#"
_ASSIGNMENT = f"{_ONTOS}semanticAssignment"
_LABEL = "<http://www.w3.org/2000/01/rdf-schema#label>"
_OVERVIEW = f"""SELECT ?entity ?iri ?label ?collection ?source WHERE {{
  {{ ?entity <{_ASSIGNMENT}> ?iri }}
  UNION {{ ?entity a <urn:ontos:entity-type:data_contract> ; {_LABEL} ?label }}
  UNION {{ GRAPH <urn:meta:sources> {{
    ?collection a <{_ONTOS}KnowledgeCollection> .
    OPTIONAL {{ ?collection {_LABEL} ?label }} OPTIONAL {{ ?collection <{_ONTOS}sourceType> ?source }}
  }} }}
}} ORDER BY ?entity ?iri ?collection ?label ?source"""
_PREFIX = "urn:ontos:"


class Entity(NamedTuple):
    type: str
    id: str

    @classmethod
    def from_iri(cls, iri: str) -> Entity:
        kind, _, entity_id = iri.removeprefix(_PREFIX).partition(":")
        # Ontos's demo links an asset under the name of its type, such as Dataset.
        return cls(ASSET if kind == "dataset" or kind[:1].isupper() else kind, entity_id)

    @property
    def contract(self) -> str | None:
        return self.id.partition("#")[0] if self.type in (CONTRACT, SCHEMA, PROPERTY) else None


Links = dict[Entity, set[str]]


class Assignments:
    """Reads all links in one SPARQL query, or one entity at a time for a role that may not query.

    The same query brings the names of the contracts and the list of collections, which the graph also holds.
    """

    def __init__(self, client: OntosClient) -> None:
        self._client = client
        self._asked: Links = {}

    @cached_property
    def _overview(self) -> list[Row] | None:
        try:
            return self._client.select(_OVERVIEW)
        except MissingPermission:
            return None

    @property
    def contract_names(self) -> dict[str, str]:
        """By id, the name that each contract had when the graph was last rebuilt. Empty if the role may not query."""
        rows = (row for row in self._overview or () if row["entity"] and row["label"])
        return {Entity.from_iri(row["entity"]).id: row["label"] for row in rows}

    @property
    def collections(self) -> list[Row]:
        """The collections, with the defaults of Ontos's own list of them. Empty if the role may not query."""
        rows = {row["collection"]: row for row in self._overview or () if row["collection"]}
        return [
            {"iri": iri, "label": row["label"] or iri.rpartition(":")[2], "source_type": row["source"] or "custom"}
            for iri, row in rows.items()
        ]

    @cached_property
    def everything(self) -> Links | None:
        """Return every link in Ontos, or None if the role may not query."""
        if self._overview is None:
            log.warning(
                "The Ontos role has no Read/Write on 'semantic-models', so assignments are read one call per column, "
                "and those of nested properties are not found."
            )
            return None
        links: Links = {}
        for row in (row for row in self._overview if row["iri"] is not None):
            links.setdefault(Entity.from_iri(row["entity"]), set()).add(row["iri"])
        return links

    @cached_property
    def _by_owner(self) -> dict[str, Links]:
        owners: dict[str, Links] = {}
        for entity, iris in (self.everything or {}).items():
            if entity.contract or entity.type in (TABLE, COLUMN):
                owners.setdefault(entity.contract or table_of(entity), {})[entity] = iris
        return owners

    def of_contract(self, contract_id: str, entities: Iterable[Entity]) -> Links:
        """Return the links of ``entities`` and, if the role may query, of everything else in the contract."""
        if self.everything is not None:
            return self._by_owner.get(contract_id, {})
        return self.of_entities(list(entities))

    def of_entities(self, entities: Collection[Entity]) -> Links:
        if self.everything is not None:
            return {entity: self.everything[entity] for entity in entities if entity in self.everything}
        new = [entity for entity in entities if entity not in self._asked]
        self._asked.update(zip(new, self._client.each(self._iris_of, new), strict=True))
        return {entity: self._asked[entity] for entity in entities if self._asked[entity]}

    def of_table(self, table: str) -> Links:
        """Return the links of a table that is in no contract, and of its columns."""
        if self.everything is None:
            raise MissingPermission(
                f"The table {table} is linked to the class directly. Ontos lists the columns of such a table only to a "
                "role with the permission Read/Write on the feature 'semantic-models'. Grant it, or name contracts.",
                403,
            )
        return self._by_owner.get(table, {})

    def assigned_to(self, iris: Collection[str]) -> set[Entity]:
        if self.everything is not None:
            return {entity for entity, assigned in self.everything.items() if not assigned.isdisjoint(iris)}
        # Not /semantic-links/iri/{iri}: the proxy merges the slashes of an IRI in a path, and Ontos then finds nothing.
        found = self._client.each(lambda iri: self._related(iri, "incoming"), iris)
        return {Entity.from_iri(iri) for related in found for iri in related}

    def require_current(self, stored: Row, export: Row | None) -> None:
        """Raise `ServiceError` if the graph lacks a link of a contract. The graph is a copy of Ontos's database.

        The export says which links to ask the database for. Without it, those of the schemas stand for all.
        """
        graph = self.everything
        if graph is None:
            return
        for entity, element in elements_of(stored["id"], export or stored):
            known = graph.get(entity, set())
            definitions = element.get("authoritativeDefinitions") or ()
            exported = {each.get("url") for each in definitions if each.get("type") == SEMANTIC_ASSIGNMENT}
            is_doubtful = not exported <= known if export else entity.type == SCHEMA
            if is_doubtful and (missing := self._iris_of(entity) - known):
                place = ".".join([stored["name"], *entity.id.split("#")[1:]])
                raise ServiceError(
                    f"{place} is assigned to {min(missing)}, but the knowledge graph of Ontos at {self._client.url} "
                    f"does not show this, so shapes would be missed. {_REBUILD}"
                )

    def _iris_of(self, entity: Entity) -> set[str]:
        if "/" in entity.id:
            return self._related(f"{_PREFIX}{entity.type}:{entity.id}", "outgoing")
        return {link["iri"] for link in self._client.entity_links(entity.type, entity.id)}

    def _related(self, iri: str, direction: str) -> set[str]:
        rows = self._client.neighbours(iri)
        return {row["display"] for row in rows if (row["direction"], row["predicate"]) == (direction, _ASSIGNMENT)}


def elements_of(contract_id: str, contract: Row) -> Iterator[tuple[Entity, Row]]:
    """Yield a stored or exported contract, its schemas and their columns, each after its entity."""
    yield Entity(CONTRACT, contract_id), contract
    for schema in contract.get("schema") or ():
        yield Entity(SCHEMA, f"{contract_id}#{schema['name']}"), schema
        for prop in schema.get("properties") or ():
            yield Entity(PROPERTY, f"{contract_id}#{schema['name']}#{prop['name']}"), prop


def table_of(entity: Entity) -> str:
    """Return ``catalog.schema.table``, in lower case as Unity Catalog keeps it."""
    return ".".join(entity.id.split(".")[:3]).lower()
