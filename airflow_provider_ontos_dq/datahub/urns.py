"""Builds DataHub's URNs and aspects."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

ODCS_PLATFORM = "urn:li:dataPlatform:odcs"

_RESERVED = {ord(character): quote(character) for character in ",()\u241f"}

Json = dict[str, Any]


class Aspect(NamedTuple):
    urn: str
    name: str
    value: Json


def present(**fields: Any) -> Json:
    """Return the fields that are not None, because DataHub refuses a null."""
    return {name: value for name, value in fields.items() if value is not None}


def hashed_urn(entity_type: str, /, **identity: str) -> str:
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"))
    return f"urn:li:{entity_type}:{hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()}"


def dataset_urn(platform: str, name: str, env: str) -> str:
    return f"urn:li:dataset:(urn:li:dataPlatform:{platform},{name.translate(_RESERVED)},{env.upper()})"


def field_urn(dataset: str, path: str) -> str:
    return f"urn:li:schemaField:({dataset},{path.translate(_RESERVED)})"


def tag_urn(tag: str) -> str:
    return tag if tag.startswith("urn:li:tag:") else f"urn:li:tag:{tag.translate(_RESERVED)}"


def owner_urn(name: str) -> str:
    is_urn = name.startswith(("urn:li:corpuser:", "urn:li:corpGroup:"))
    return name if is_urn else f"urn:li:corpuser:{name.translate(_RESERVED)}"


def assertion_aspects(urn: str, info: Mapping[str, Any]) -> list[Aspect]:
    return [
        Aspect(urn, "assertionInfo", {**info, "source": {"type": "EXTERNAL"}}),
        Aspect(urn, "dataPlatformInstance", {"platform": ODCS_PLATFORM}),
        Aspect(urn, "status", {"removed": False}),
    ]
