"""Lists the keys that ODCS defines at each place of a contract, and the version that brought each.

The source is the standard's JSON schemas, v3.0.0 to v3.2.0. A key is either read by the compiler, in any version, or
only describes. Whatever is not listed here is reported.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Version = tuple[int, int]
NEWEST: Version = (3, 2)


@dataclass(frozen=True)
class Place:
    """A kind of mapping in a contract, such as a server."""

    name: str
    """What a message calls it."""
    read: tuple[str, ...] = ()
    """The keys that decide what is checked."""
    descriptive: Mapping[str, Version] = field(default_factory=dict)
    """The keys that only describe, each with the version that brought it."""
    inner: Mapping[str, Place | None] = field(default_factory=dict)
    """The place under a key. None if the value is free-form, or if other code judges it. Other keys hold text."""

    @property
    def keys(self) -> tuple[str, ...]:
        return (*self.read, *self.descriptive)


def version_of(contract: Mapping[str, Any]) -> Version:
    """Return the version of ODCS 3 that a contract declares, or the newest if it declares none."""
    found = re.match(r"[vV]?3\.([0-9]{1,3})", str(contract.get("apiVersion")))
    return (3, int(found[1])) if found else NEWEST


def _place(
    name: str, v30: str = "", v31: str = "", v32: str = "", *, read: str = "", free: str = "", **inner: Place
) -> Place:
    """Return a place from its descriptive keys by version. The values of the keys in ``free`` are not looked into."""
    since = {key: (3, minor) for minor, keys in enumerate((v30, v31, v32)) for key in keys.split()}
    # Ontos exports ids whatever version the contract declares.
    since.update({"id": (3, 0)} if "id" in since else {})
    return Place(name, tuple(read.split()), since, {**_EVERYWHERE, **dict.fromkeys(free.split()), **inner})


TEXT = Place("a key that takes text")
CUSTOM_PROPERTY = Place(
    "a custom property",
    descriptive={"property": (3, 0), "value": (3, 0), "id": (3, 0), "description": (3, 1), "vendor": (3, 2)},
    inner={"value": None},
)
LINK = Place("an entry of authoritativeDefinitions", ("url", "type"), {"id": (3, 0), "description": (3, 1)})
_EVERYWHERE = {"customProperties": CUSTOM_PROPERTY, "authoritativeDefinitions": LINK}
_ANNOTATIONS = "tags customProperties authoritativeDefinitions"

_ROLE = _place("a role", "role description access firstLevelApprovers secondLevelApprovers customProperties", "id")
# The standard's own example for v3.0 gives a member a comment.
_MEMBER_KEYS = "username name description role dateIn dateOut replacedByUsername comment"
_MEMBER = _place("a team member", _MEMBER_KEYS, f"id {_ANNOTATIONS}")
# It is a list of members in v3.0, and from v3.1 also a mapping that holds that list.
_TEAM = _place("the team", _MEMBER_KEYS, f"id members {_ANNOTATIONS}", members=_MEMBER)
_SYNONYM = _place("a synonym", "id synonym description locale source status customProperties")
_CONTEXT = _place(
    "a context",
    "instructions verifiedStatements constraints",
    verifiedStatements=_place("a verified statement", f"id question answer {_ANNOTATIONS}"),
    constraints=_place("a context's constraint", f"id constraint {_ANNOTATIONS}"),
)
# Importers write one type's keys on another, such as a port on a Databricks server, so all types share one list.
_SERVER = _place(
    "a server",
    "description roles customProperties account database dataset delimiter endpointUrl format host location path port "
    "project region regionName serviceName stagingDir warehouse",
    "id stream",
    "catalogUrl encoding namespace workgroup",
    read="server type environment catalog schema",
    roles=_ROLE,
)
SLA = _place(
    "an SLA entry",
    "property value valueExt unit element driver",
    "id description scheduler schedule",
    "customProperties authoritativeDefinitions",
    free="value valueExt",
)
RELATIONSHIP = _place("a relationship", "id customProperties", read="type from to", free="type from to")
_ENUM_VALUE = _place("an entry of enum", f"id label description {_ANNOTATIONS}", read="value", free="value")

_RULE_TEXTS = "id name description dimension severity businessImpact method schedule scheduler tags"
RULE = Place("a quality rule", inner={**_EVERYWHERE, **dict.fromkeys(_RULE_TEXTS.split(), TEXT)})
"""Its own keys are judged where the rule is read, so only what is under them is walked."""
MAP = _place("a map", read="key value", free="key value")

CONTRACT = _place(
    "the top of a contract",
    "$schema kind tenant status dataProduct domain description support price team roles slaDefaultElement "
    f"slaProperties contractCreatedTs {_ANNOTATIONS}",
    v32="context",
    read="apiVersion id name version servers schema classification",
    free="schema classification",
    servers=_SERVER,
    description=_place(
        "the contract's description", "usage purpose limitations customProperties authoritativeDefinitions"
    ),
    support=_place("a support channel", "channel url description tool scope invitationUrl", "id customProperties"),
    price=_place("the price", "priceAmount priceCurrency priceUnit", "id"),
    team=_TEAM,
    roles=_ROLE,
    slaProperties=SLA,
    context=_CONTEXT,
)
SCHEMA = _place(
    "a table",
    "id logicalType physicalType description businessName dataGranularityDescription tags customProperties",
    v32="context deprecated synonyms",
    read="name physicalName properties quality relationships authoritativeDefinitions classification",
    free="properties classification",
    quality=RULE,
    relationships=RELATIONSHIP,
    context=_CONTEXT,
    synonyms=_SYNONYM,
)
PROPERTY = _place(
    "a property",
    "id description businessName encryptedName transformSourceObjects transformLogic transformDescription examples "
    "criticalDataElement tags customProperties",
    v32="deprecated synonyms",
    read="name physicalName logicalType physicalType logicalTypeOptions required unique primaryKey primaryKeyPosition "
    "partitioned partitionKeyPosition classification semanticType enum properties items map quality relationships "
    "authoritativeDefinitions itemType",
    free="examples logicalTypeOptions required unique properties items classification",
    quality=RULE,
    relationships=RELATIONSHIP,
    enum=_ENUM_VALUE,
    map=MAP,
    synonyms=_SYNONYM,
)
"""A column, a field, an array's items, or a map's keys or values. ``itemType`` is Ontos's own."""
