"""Reads the ontologies in Ontos as documents: uploaded models, and the collections that people edit."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

from ..compiler.documents import Document
from ..errors import InputError
from ..model.plan import Note, NoteKind, Plan
from .client import RESULT_COLLECTIONS, OntosClient, Row
from .errors import NotFound

LISTED_MODELS = 100
# Strings are matched so that they are skipped: what looks like an IRI inside one is text.
_STRING_OR_IRI = re.compile(r'"""(?:[^"\\]|\\.|"(?!""))*"""|"(?:[^"\\\n]|\\.)*"|<[^<>\s]*>', re.DOTALL)
_COPY_NUMBER = re.compile(r" ?\(\d+\)(?=\.\w+$)")


class Ontologies(NamedTuple):
    documents: list[Document]
    models: list[Row]
    """The uploaded models among them, as Ontos lists them."""


def uploaded_models(client: OntosClient) -> list[Row]:
    return [model for model in client.models() if not model["id"].startswith("file-")]


def edited_collections(client: OntosClient, known: Sequence[Row] = ()) -> list[Row]:
    """Ontos makes collections of its own ontologies, so an empty ``known`` is not the whole list, and it is asked."""
    return [
        collection
        for collection in known or client.collections()
        if collection["source_type"] == "custom" and not collection["iri"].startswith(RESULT_COLLECTIONS)
    ]


def shape_documents(client: OntosClient, without: Collection[str] = ()) -> list[Document]:
    """Return the enabled models and edited collections, except the models named in ``without``."""
    return read_ontologies(client, without).documents


def uploaded_twice(models: Collection[Row], plan: Plan) -> list[Note]:
    """Return a note for each contract that a file reaches of which Ontos has several uploads.

    A browser saves a second download of ``sales.ttl`` as ``sales (1).ttl``, so that counts as the same file.
    """
    files: dict[str, list[Row]] = {}
    for model in sorted(models, key=lambda model: (model.get("created_at") or "", model["id"])):
        files.setdefault(_COPY_NUMBER.sub("", model["name"]), []).append(model)
    notes = []
    for name, uploads in sorted(item for item in files.items() if len(item[1]) > 1):
        ids = {model["id"] for model in uploads}
        shapes = {shape for model in plan.models if model.ontos_id in ids for shape in model.shapes}
        reached = {
            table.contract
            for table in plan.tables
            if any(source.id in shapes for check in table.checks for source in check.sources)
        }
        text = (
            f"Ontos has {len(uploads)} uploads of this file, and the rules of all apply: "
            f"{'; '.join(map(_upload, uploads))}. Delete the older in Ontos's settings, or replace the file with "
            "`ontos-dq shapes push`."
        )
        notes += [Note(NoteKind.ASSUMED, f"Ontos model {name}", text, contract) for contract in sorted(reached)]
    return notes


def _upload(model: Row) -> str:
    return f"{model['name']} of {(model.get('created_at') or '')[:19].replace('T', ' ')} ({model['id']})"


def read_ontologies(client: OntosClient, without: Collection[str] = (), collections: Sequence[Row] = ()) -> Ontologies:
    """Read the models and collections. ``collections`` is the list of all, if the caller has just read it."""
    try:
        return _read(client, without, collections)
    except NotFound:
        # A model was replaced between listing and reading. Skipping it would drop its shapes, so list again.
        return _read(client, without, ())


def _read(client: OntosClient, without: Collection[str], collections: Sequence[Row]) -> Ontologies:
    uploaded = uploaded_models(client)
    if len(uploaded) >= LISTED_MODELS:
        raise InputError(
            f"Ontos at {client.url} has {LISTED_MODELS} or more uploaded models and lists no more, so shapes "
            "could be missed. Merge or delete models, disabled ones included, or move them into collections."
        )
    models = [model for model in uploaded if model["enabled"] and model["name"] not in without]
    reads = [partial(_model, client, model) for model in models]
    reads += [partial(_collection, client, collection) for collection in edited_collections(client, collections)]
    documents = client.each(lambda read: read(), reads)
    return Ontologies(sorted(documents, key=lambda document: (document.name, document.text)), models)


def _model(client: OntosClient, model: Row) -> Document:
    extension = ".ttl" if model.get("format") == "skos" else ".rdf"
    name = f"Ontos model {model['name'].removesuffix(extension)}{extension}"
    return Document(name, client.model_text(model["id"]), may_be_empty=True, ontos_id=model["id"])


def _collection(client: OntosClient, collection: Row) -> Document:
    text = _STRING_OR_IRI.sub(_blank_node, client.collection_text(collection["iri"]))
    return Document(f"Ontos collection {collection['label']}.ttl", text, may_be_empty=True, ontos_id=collection["iri"])


def _blank_node(match: re.Match[str]) -> str:
    """Turn the IRI that Ontos gave a blank node back into one. Working on the text keeps each literal as written."""
    token = match[0]
    return f"_:b{hashlib.sha256(token.encode()).hexdigest()[:24]} " if token.startswith("<urn:ontos:bnode:") else token
