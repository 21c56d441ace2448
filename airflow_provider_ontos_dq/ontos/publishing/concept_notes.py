"""Writes a note on each class and property, on the later versions of Ontos that take notes on concepts."""

from __future__ import annotations

import logging
from collections.abc import Collection
from http import HTTPStatus

from ...errors import ServiceError
from ...reporting.markdown import link, literal, one_line
from ..assignments import Entity
from ..client import OntosClient, Row
from .attachments import keep_one
from .concepts import ShownConcept, shown_concepts
from .notes import bullet, run_line
from .status import ContractStatus

log = logging.getLogger(__name__)


def sync_concept_notes(client: OntosClient, contract_page: str | None, status: ContractStatus) -> bool:
    """Give each concept one note for each table or column. Return True if anything was written."""
    notes = {(each.concept.iri, each.title): _note(each, contract_page) for each in shown_concepts(status)}
    try:
        return any(client.each(lambda item: _keep_note(client, *item[0], item[1]), notes.items()))
    except ServiceError as error:
        if error.status != HTTPStatus.UNPROCESSABLE_ENTITY:
            raise
        log.info("This Ontos takes no notes on concepts, so their results show only as relations. %s", error)
        return False


def remove_concept_notes(client: OntosClient, titles: Collection[tuple[str, str]]) -> None:
    """Remove the notes with these concepts and titles, where the server has such notes."""
    if titles and client.takes_notes_on_concepts():
        client.each(lambda pair: _keep_note(client, *pair, None), titles)


def _keep_note(client: OntosClient, iri: str, title: str, fields: Row | None) -> bool:
    found = [row for row in client.attachments("rich-texts", iri, "concept") if row["title"] == title]
    return keep_one(client, "rich-texts", Entity("concept", iri), found, fields)


def _note(shown: ShownConcept, contract_page: str | None) -> Row:
    concept = shown.concept
    headline = f"{shown.verdict}: {concept.passed:,} of {concept.total:,} checks passed"
    if shown.result.extent:
        headline += f"; {shown.result.extent}"
    contract = f" · {link('Contract', contract_page)}" if contract_page else ""
    lines = [f"**{literal(headline)}**", "", run_line(shown.entry) + contract]
    if shown.caveats:
        lines += ["", " ".join(shown.caveats)]
    for heading, entries in (
        ("Failing", concept.failing),
        ("Not checked", concept.unchecked),
        ("Constraints", concept.constraints),
    ):
        if entries:
            lines += ["", f"### {heading}", "", *map(bullet, entries)]
    fields = {"short_description": one_line(headline, 500), "content_markdown": "\n".join(lines)}
    return {"title": shown.title, **fields, "inheritable": False}
