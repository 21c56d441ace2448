"""The routes of Ontos that the provider uses, one method each."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http import HTTPStatus
from typing import Any, Literal, TypeVar
from urllib.parse import quote

from ..errors import InputError, ServiceError
from .errors import NoSuchRoute, NotFound
from .login import BearerToken, Login, ServicePrincipal
from .transport import OntosTransport

_THREADS = 8  # A session keeps ten connections open.

Row = dict[str, Any]
Attachment = Literal["quality-items", "rich-texts", "links"]
_In = TypeVar("_In")
_Out = TypeVar("_Out")

RESULT_COLLECTIONS = "urn:ontology:ontos-dq-results-"
"""The start of the IRI of every collection that holds published results."""

_SPARQL_PAGE = 1000
_RELATIONSHIP_PAGE = 500
_MOST_NEIGHBOURS = 100_000


class OntosClient:
    """A client for the Ontos API. It is safe to share between threads, and sends nothing until it is called.

    :param url: The app's URL.
    :param login: A `BearerToken` or a `ServicePrincipal`. None suits only an Ontos that asks for no login.
    :param timeout: Seconds to wait for each answer.
    :param retries: How often a failed call is repeated, where that is safe.
    :param backoff: Seconds before the first retry. The wait doubles each time.
    """

    def __init__(
        self, url: str, login: Login | None = None, *, timeout: float = 60, retries: int = 3, backoff: float = 0.5
    ) -> None:
        self._http = OntosTransport(url, login, timeout, retries, backoff)
        self._query_form: dict[Attachment, bool] = {}
        self.url = self._http.url

    def __enter__(self) -> OntosClient:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.session.close()

    def pause(self, attempt: int) -> None:
        self._http.pause(attempt)

    def each(self, call: Callable[[_In], _Out], items: Iterable[_In]) -> list[_Out]:
        """Make a call for each item, several at once. Results keep their order, and an error stops the rest."""
        with ThreadPoolExecutor(_THREADS, thread_name_prefix="ontos") as pool:
            return list(pool.map(call, items))

    def contract_page(self, contract_id: str) -> str:
        """Return the address of a contract's page."""
        return f"{self.url}/data-contracts/{_segment(contract_id)}"

    def version(self) -> str:
        return str(self._row("/version").get("version", "unknown"))

    def permissions(self) -> dict[str, str]:
        """Return the caller's permission level for each feature."""
        return self._row("/user/permissions")

    def models(self) -> list[Row]:
        """Return at most 100 uploaded models, then built-in ones and collections, whose ids start with ``file-``."""
        return self._rows("/semantic-models", key="semantic_models")

    def model_text(self, model_id: str) -> str:
        path = f"/semantic-models/{_segment(model_id)}/content"
        return self._expect(self._row(path).get("content"), str, path)

    def upload_model(self, name: str, text: str) -> Row:
        """Add a model, even if one has the same name. Raises `OutcomeUnknown` when the answer is lost."""
        path = "/semantic-models/upload"
        kind = "text/turtle" if name.endswith((".ttl", ".n3")) else "application/rdf+xml"
        answer = self._expect(self._http.json("POST", path, files={"file": (name, text.encode(), kind)}), dict, path)
        return self._expect(answer.get("model"), dict, path)

    def delete_model(self, model_id: str) -> None:
        with suppress(NotFound):
            self._http.send("DELETE", f"/semantic-models/{_segment(model_id)}")

    def collections(self) -> list[Row]:
        return self._rows("/knowledge/collections", key="collections")

    def collection_text(self, iri: str) -> str:
        return self._http.send("GET", f"/knowledge/collections/{_segment(iri)}/export").content.decode()

    def ensure_collection(self, label: str, description: str) -> None:
        """Create a collection unless it exists. Ontos derives its IRI from the label."""
        body = {"label": label, "description": description, "collection_type": "ontology"}
        try:
            self._http.send("POST", "/knowledge/collections", json=body, repeatable=True)
        except ServiceError as error:
            if error.status != 400 or "already exists" not in str(error):
                raise

    def add_to_collection(self, iri: str, turtle: str) -> None:
        """Import Turtle into a collection. It must have no blank nodes, so that a retry adds nothing twice."""
        files = {"file": ("results.ttl", turtle.encode(), "text/turtle")}
        path = f"/knowledge/collections/{_segment(iri)}/import"
        # Later versions would only preview an import, and refuse a subject that another collection has too.
        params = {"additive": "true", "conflict_mode": "skip"}
        try:
            answer = self._http.json("POST", path, params=params, files=files, repeatable=True)
        except ServiceError as error:
            if error.status == 400 and "Collection not found" in str(error):
                raise NotFound(str(error), error.status) from error
            raise
        if (mode := self._expect(answer, dict, path).get("mode", "imported")) != "imported":
            raise ServiceError(
                f"Ontos at {self.url} did not store the results in {iri}: it answered the import with the mode "
                f"{mode!r}. Delete that collection in Ontos, and publish again.",
                HTTPStatus.OK,
            )

    def delete_collection(self, iri: str) -> None:
        with suppress(NotFound):
            self._http.send("DELETE", f"/knowledge/collections/{_segment(iri)}")

    def select(self, query: str) -> list[Row]:
        """Return every row of an ordered SPARQL SELECT.

        Put no user's text in the query, because Ontos refuses words such as LOAD even in an IRI.

        Pages overlap by a row. If that row differs, the graph changed and rows may have slipped by: reading restarts.
        """
        path = "/semantic-models/query"
        rows: list[Row] = []
        restarts = 0
        while restarts < 5:
            overlap = rows[-1:]
            body = {"sparql": f"{query} LIMIT {_SPARQL_PAGE} OFFSET {len(rows) - len(overlap)}"}
            page = self._expect(self._http.json("POST", path, json=body, repeatable=True), list, path)
            if page[: len(overlap)] != overlap:
                rows, restarts = [], restarts + 1
                continue
            rows += page[len(overlap) :]
            if len(page) < _SPARQL_PAGE:
                return rows
        raise ServiceError(f"The graph of Ontos at {self.url} kept changing while it was read. Try again.")

    def neighbours(self, iri: str) -> list[Row]:
        rows = self._rows("/semantic-models/neighbors", params={"iri": iri, "limit": _MOST_NEIGHBOURS})
        if len(rows) >= _MOST_NEIGHBOURS:
            raise InputError(f"{iri} has too many relations to list. Grant Read/Write on 'semantic-models' in Ontos.")
        return rows

    def entity_links(self, entity_type: str, entity_id: str) -> list[Row]:
        """Return the semantic links of one entity. Raises `NoSuchRoute` for an id with a slash."""
        return self._rows(f"/semantic-links/entity/{entity_type}/{_segment(entity_id)}")

    def link(self, entity_type: str, entity_id: str, iri: str) -> None:
        """Assign an entity to a class or property. Ontos keeps one link however often this is called."""
        body = {"entity_type": entity_type, "entity_id": entity_id, "iri": iri}
        self._http.send("POST", "/semantic-links/", json=body, repeatable=True)

    def contract_summaries(self) -> list[Row]:
        """Return the list of contracts. It covers 100 at most, and only administrators see drafts in it."""
        return self._rows("/data-contracts", params={"include_history": "true"})

    def contract_count(self) -> int:
        return self._expect(self._row("/data-contracts/count").get("count"), int, "/data-contracts/count")

    def contract(self, contract_id: str) -> Row:
        return self._row(f"/data-contracts/{_segment(contract_id)}")

    def contract_versions(self, contract_id: str) -> list[Row]:
        """Return the versions in a contract's family, except those that Ontos takes for someone's personal draft."""
        return self._rows(f"/data-contracts/{_segment(contract_id)}/versions")

    def contract_lineage(self, contract_id: str) -> Row:
        """Return one version with its ``versionFamilyId`` and ``parentContractId``, which `contract` leaves empty."""
        path = f"/data-contracts/{_segment(contract_id)}/version-history"
        return self._expect(self._row(path).get("current"), dict, path)

    def stage_category(self, contract_id: str) -> str | None:
        """Return the category of a contract's status, such as ``active``. None if Ontos has no custom lifecycles."""
        try:
            stage = self._row(f"/lifecycle/data_contract/{_segment(contract_id)}").get("stage") or {}
        except NoSuchRoute:
            return None
        return stage.get("category")

    def foreign_keys(self, contract_id: str) -> dict[str, list[Row]]:
        """Return the relationships of each schema, by its name. Those on single columns are not included."""
        path = f"/data-contracts/{_segment(contract_id)}/schemas"
        return {row["name"]: self._rows(f"{path}/{_segment(row['id'])}/relationships") for row in self._rows(path)}

    def asset(self, asset_id: str) -> Row:
        return self._row(f"/assets/{_segment(asset_id)}")

    def column_relationships(self, **end: str) -> list[Row]:
        """Return the ``hasColumn`` relationships of a table (``source_id=``) or of a column (``target_id=``)."""
        rows: list[Row] = []
        while True:
            query = {**end, "relationship_type": "hasColumn", "limit": _RELATIONSHIP_PAGE, "skip": len(rows)}
            page = self._rows("/entity-relationships", params=query)
            rows += page
            if len(page) < _RELATIONSHIP_PAGE:
                return rows

    def contract_export(self, contract_id: str) -> str | None:
        """Return the contract as ODCS YAML, or None if the exporter fails, as it often does on a custom property."""
        try:
            response = self._http.send("GET", f"/data-contracts/{_segment(contract_id)}/odcs/export", final=500)
        except ServiceError as error:
            if error.status == 500:
                return None
            raise
        return response.content.decode()

    def change_status(self, contract_id: str, status: str) -> None:
        self._http.send("POST", f"/data-contracts/{_segment(contract_id)}/change-status", json={"new_status": status})

    def attachments(self, kind: Attachment, entity_id: str, entity_type: str = "data_contract") -> list[Row]:
        """Return an entity's quality items, notes or web links."""
        rows = self._on_entity("GET", kind, [kind], entity_type, entity_id)
        return self._expect(rows, list, f"/entities/.../{kind}")

    def notes_and_links(self, entity_id: str, entity_type: str = "data_contract") -> dict[Attachment, list[Row]]:
        """Return an entity's own notes and web links, without the shared ones that are attached to it."""
        keys: dict[Attachment, str] = {"rich-texts": "rich_texts", "links": "links"}
        path = "/entities/.../metadata/merged"
        merged = self._expect(self._on_entity("GET", "metadata/merged", [*keys], entity_type, entity_id), dict, path)
        return {
            kind: [row for row in self._expect(merged.get(key), list, path) if row["entity_id"] == entity_id]
            for kind, key in keys.items()
        }

    def _on_entity(
        self,
        method: str,
        route: str,
        kinds: list[Attachment],
        entity_type: str,
        entity_id: str,
        body: Row | None = None,
    ) -> Any:
        """Call whichever form of a route the server has, and note that as the form of these kinds."""
        known = self._query_form.get(kinds[0])
        for query_form in (False, True) if known is None else (known,):
            with suppress(NoSuchRoute):
                answer = self._http.json(method, _entity_path(route, entity_type, entity_id, query_form), json=body)
                self._query_form.update(dict.fromkeys(kinds, query_form))
                return answer
        raise NoSuchRoute(
            f"Ontos at {self.url} has no route for a contract's {route}. Version 1.0.0 or later is needed."
        )

    def takes_notes_on_concepts(self) -> bool:
        """Return True for a later Ontos. It has the form of the route that can name a concept by its IRI."""
        if "rich-texts" not in self._query_form:
            try:
                self._rows(_entity_path("rich-texts", "concept", RESULT_COLLECTIONS, query_form=True))
                self._query_form["rich-texts"] = True
            except NoSuchRoute:
                self._query_form["rich-texts"] = False
        return self._query_form["rich-texts"]

    def attach(
        self, kind: Attachment, entity_id: str, fields: Mapping[str, Any], entity_type: str = "data_contract"
    ) -> None:
        """Add a quality item, note or link. A lost answer raises `OutcomeUnknown`, as a retry could add a copy."""
        body = {"entity_type": entity_type, "entity_id": entity_id, **fields}
        self._on_entity("POST", kind, [kind], entity_type, entity_id, body)

    def update_attachment(self, kind: Attachment, attachment_id: str, fields: Mapping[str, Any]) -> None:
        self._http.send("PUT", f"/{kind}/{_segment(attachment_id)}", json=dict(fields))

    def delete_attachment(self, kind: Attachment, attachment_id: str) -> None:
        with suppress(NotFound):
            self._http.send("DELETE", f"/{kind}/{_segment(attachment_id)}")

    def _row(self, path: str) -> Row:
        return self._expect(self._http.json("GET", path), dict, path)

    def _rows(self, path: str, key: str | None = None, params: Mapping[str, Any] | None = None) -> list[Row]:
        body = self._row(path).get(key) if key else self._http.json("GET", path, params=params)
        return self._expect(body, list, path)

    def _expect(self, value: Any, kind: type[_Out], path: str) -> _Out:
        if not isinstance(value, kind):
            raise ServiceError(f"The answer of {self.url}/api{path} is not what Ontos 1.0.0 gives. Check the URL.")
        return value


def _segment(text: str) -> str:
    return quote(text, safe="")


def _entity_path(route: str, entity_type: str, entity_id: str, query_form: bool) -> str:
    if query_form:
        return f"/entities/{entity_type}/{route}?entity_id={_segment(entity_id)}"
    return f"/entities/{entity_type}/{_segment(entity_id)}/{route}"


def client_from_environment(url: str) -> OntosClient:
    """Return a client that logs in with ``ONTOS_TOKEN``, or else as the service principal in ``DATABRICKS_*``."""
    if token := os.environ.get("ONTOS_TOKEN"):
        return OntosClient(url, BearerToken(token))
    names = ("DATABRICKS_HOST", "DATABRICKS_CLIENT_ID", "DATABRICKS_CLIENT_SECRET")
    missing = [name for name in names if not os.environ.get(name)]
    if set(names[1:]) <= set(missing):
        return OntosClient(url)
    if missing:
        raise InputError(f"To log in to Ontos as a service principal, also set {' and '.join(missing)}.")
    return OntosClient(url, ServicePrincipal(*(os.environ[name] for name in names)))
