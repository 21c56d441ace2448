"""Reads the ontologies in Ontos as documents: uploaded models, and the collections that people edit."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection
from functools import partial

from ..compiler.documents import Document
from ..errors import InputError
from .client import RESULT_COLLECTIONS, OntosClient, Row
from .errors import NotFound

LISTED_MODELS = 100
# Strings are matched so that they are skipped: what looks like an IRI inside one is text.
_STRING_OR_IRI = re.compile(r'"""(?:[^"\\]|\\.|"(?!""))*"""|"(?:[^"\\\n]|\\.)*"|<[^<>\s]*>', re.DOTALL)


def uploaded_models(client: OntosClient) -> list[Row]:
    return [model for model in client.models() if not model["id"].startswith("file-")]


def edited_collections(client: OntosClient) -> list[Row]:
    return [
        collection
        for collection in client.collections()
        if collection["source_type"] == "custom" and not collection["iri"].startswith(RESULT_COLLECTIONS)
    ]


def shape_documents(client: OntosClient, without: Collection[str] = ()) -> list[Document]:
    """Return the enabled models and edited collections, except the models named in ``without``."""
    try:
        return _read(client, without)
    except NotFound:
        # A model was replaced between listing and reading. Skipping it would drop its shapes, so list again.
        return _read(client, without)


def _read(client: OntosClient, without: Collection[str]) -> list[Document]:
    uploaded = uploaded_models(client)
    if len(uploaded) >= LISTED_MODELS:
        raise InputError(
            f"Ontos at {client.url} has {LISTED_MODELS} or more uploaded models and lists no more, so shapes "
            "could be missed. Merge or delete models, disabled ones included, or move them into collections."
        )
    reads = [partial(_model, client, model) for model in uploaded if model["enabled"] and model["name"] not in without]
    reads += [partial(_collection, client, collection) for collection in edited_collections(client)]
    return sorted(client.each(lambda read: read(), reads), key=lambda document: (document.name, document.text))


def _model(client: OntosClient, model: Row) -> Document:
    extension = ".ttl" if model.get("format") == "skos" else ".rdf"
    name = f"Ontos model {model['name'].removesuffix(extension)}{extension}"
    return Document(name, client.model_text(model["id"]), may_be_empty=True)


def _collection(client: OntosClient, collection: Row) -> Document:
    text = _STRING_OR_IRI.sub(_blank_node, client.collection_text(collection["iri"]))
    return Document(f"Ontos collection {collection['label']}.ttl", text, may_be_empty=True)


def _blank_node(match: re.Match[str]) -> str:
    """Turn the IRI that Ontos gave a blank node back into one. Working on the text keeps each literal as written."""
    token = match[0]
    return f"_:b{hashlib.sha256(token.encode()).hexdigest()[:24]} " if token.startswith("<urn:ontos:bnode:") else token
