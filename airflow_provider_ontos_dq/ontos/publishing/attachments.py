"""Keeps exactly one of a note, link or quality item, though Ontos would store any number of copies."""

from __future__ import annotations

from collections.abc import Sequence

from ..assignments import Entity
from ..client import Attachment, OntosClient, Row


def keep_one(client: OntosClient, kind: Attachment, owner: Entity, found: Sequence[Row], wanted: Row | None) -> bool:
    """Turn ``found`` into one attachment with the fields ``wanted``, or none. Return True if anything was written.

    Every publisher keeps the copy with the lowest id, so two of them never delete each other's.
    """
    copies = sorted(found, key=lambda row: row["id"])
    if wanted and not copies:
        client.attach(kind, owner.id, wanted, owner.type)
        return True
    differs = False
    if wanted:
        kept = copies.pop(0)
        if differs := any(kept.get(key) != value for key, value in wanted.items()):
            client.update_attachment(kind, kept["id"], wanted)
    for row in copies:
        client.delete_attachment(kind, row["id"])
    return differs or bool(copies)
