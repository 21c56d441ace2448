"""Finds contracts by name, and picks among the versions of one.

Ontos has two lists, and each leaves contracts out. The list of all contracts covers 100 at most, and hides drafts from
all but administrators. A family's list of versions hides one that was made in the UI, even once it is active. So a
family is put together from both.
"""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cached_property, partial

from ..errors import InputError
from .assignments import Assignments
from .client import OntosClient, Row
from .errors import NotFound

log = logging.getLogger(__name__)

_LISTED_CONTRACTS = 100
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_PREFERENCE = ("draft", "proposed", "under_review", "approved", "deprecated", "active")


HIDDEN_DRAFTS = (
    "Later versions of Ontos also hide a contract that is not yet approved, unless the caller is in its owner team or "
    "has Admin on the feature 'data-contracts'."
)


def _stage(version: Row) -> str:
    """Return a version's status, or the built-in status that a custom one counts as."""
    return str(version.get("stage") or version["status"]).lower()


def _family_of(version: Row) -> str:
    return str(version.get("versionFamilyId") or version["id"])


def is_retired(version: Row) -> bool:
    return _stage(version) == "retired"


def is_in_force(version: Row) -> bool:
    return _stage(version) in ("active", "deprecated")


def is_newer(version: Row, other: Row) -> bool:
    return bool((version.get("createdAt") or "") > (other.get("createdAt") or ""))


def current(versions: Iterable[Row]) -> Row | None:
    """Return the version in force, or else the one closest to it.

    The newest wins among equals, and a retired version is never returned.
    """

    def rank(row: Row) -> tuple[int, str]:
        stage = _stage(row)
        return _PREFERENCE.index(stage) if stage in _PREFERENCE else -1, row.get("createdAt") or ""

    return max((row for row in versions if not is_retired(row)), key=rank, default=None)


class Directory:
    def __init__(self, client: OntosClient, assignments: Assignments) -> None:
        self._client = client
        self._assignments = assignments
        self._summaries: list[Row] | None = None
        self._versions: dict[str, Row] = {}
        self._asked: set[str] = set()

    def contract(self, contract_id: str) -> Row:
        """Return a contract as Ontos stores it. Raises `InputError` if Ontos does not return it."""
        try:
            return self._client.contract(contract_id)
        except NotFound as error:
            raise InputError(
                f"Ontos at {self._client.url} has no contract with the id {contract_id}. Ontos gives a contract a new "
                f"id on import: take it from the address of the contract's page, or give its name. {HIDDEN_DRAFTS}"
            ) from error

    def families(self, contract_ids: Iterable[str]) -> list[list[Row]]:
        """Return the versions of each contract's family, once per family. A deleted contract has none."""
        wanted = sorted(set(contract_ids))
        new = [contract_id for contract_id in wanted if contract_id not in self._asked]
        listed = [row | {"createdAt": row.get("created")} for row in self._listed] if new else []
        self._asked.update(new)
        for family in self._client.each(partial(self._fetch_family, listed), new):
            for row in family:
                self._versions.setdefault(row["id"], row)
        families: dict[str, list[Row]] = {
            _family_of(self._versions[key]): [] for key in wanted if key in self._versions
        }
        for row in self._versions.values():
            if _family_of(row) in families:
                families[_family_of(row)].append(row)
        return list(families.values())

    def in_use(self, contract_ids: set[str]) -> set[str]:
        """Return those of the contracts that exist and are not retired."""
        if not contract_ids:
            return set()
        listed = {row["id"] for row in self._listed if is_in_force(row)}
        others = (row for family in self.families(contract_ids - listed) for row in family)
        return contract_ids & (listed | {row["id"] for row in others if not is_retired(row)})

    def possible_clones(self, contract_ids: Iterable[str]) -> list[str]:
        """Return the contracts, except those that the list shows to have no parent."""
        return [key for key in contract_ids if key not in self._originals]

    def ancestors(self, contract_id: str) -> list[Row]:
        """Return the version that a contract was cloned from, the version before that, and so on."""
        self.families(self.possible_clones([contract_id]))
        line = [contract_id]
        while parent := self._versions.get(line[-1], {}).get("parentContractId"):
            if parent not in self._versions:
                self.families([parent])
            if parent in line or parent not in self._versions:
                break
            line.append(parent)
        return [self._versions[key] for key in line[1:]]

    def resolve(self, reference: str) -> str:
        """Return the id of the contract that an id, ``NAME`` or ``NAME@VERSION`` refers to."""
        if _UUID.fullmatch(reference):
            return reference.lower()
        name, _, version = reference.rpartition("@")
        matches = self._named(reference, None) or (self._named(name, version) if name else [])
        if len(matches) > 1:
            choices = ", ".join(f"{row['id']} (version {row['version']}, {row['status']})" for row in matches)
            raise InputError(f"The contract name {reference!r} is ambiguous in Ontos: {choices}. Give the id of one.")
        if not matches:
            raise InputError(self._unknown(reference))
        if self._assignments.everything is None and self._count > _LISTED_CONTRACTS:
            log.warning("Ontos lists only some of its contracts, so others may be named %r. Prefer the id.", reference)
        return str(matches[0]["id"])

    def _fetch_family(self, listed: list[Row], contract_id: str) -> list[Row]:
        try:
            rows = {row["id"]: row for row in self._client.contract_versions(contract_id)}
            own = rows.get(contract_id) or next((row for row in listed if row["id"] == contract_id), None)
            if own is None:
                created = self._client.contract(contract_id).get("created")
                own = self._client.contract_lineage(contract_id) | {"createdAt": created}
        except NotFound:
            return []
        for row in (own, *(row for row in listed if _family_of(row) == _family_of(own))):
            rows.setdefault(row["id"], row)
        return [self._with_stage(row) for row in rows.values()]

    def _with_stage(self, version: Row) -> Row:
        if _stage(version) in (*_PREFERENCE, "retired"):
            return version
        category = self._client.stage_category(version["id"])
        return version | {"stage": "under_review" if category == "review" else category}

    def _named(self, name: str, version: str | None) -> list[Row]:
        """Return the current version of each family that has this name."""
        candidates = {row["id"] for row in self._listed if row["name"] == name}
        # The count only says whether to look at these, so it is not asked for when there are none.
        if unlisted := {key for key, label in self._unlisted.items() if label in (name, None)}:
            hidden = self._count > len(self._listed)
            if self._count > _LISTED_CONTRACTS or (hidden and (version or not candidates)):
                candidates |= unlisted
        families = [family for family in self.families(candidates) if any(row["name"] == name for row in family)]
        picked = (current(row for row in family if version in (None, row["version"])) for family in families)
        matches = [row for row in picked if row]
        # Like a draft version, a separate draft of the same name does not displace the contract in force.
        return [row for row in matches if is_in_force(row)] or matches

    @property
    def _listed(self) -> list[Row]:
        # Before Python 3.12, cached_property would make every other publisher in the process wait for this call.
        if self._summaries is None:
            self._summaries = self._client.contract_summaries()
        return self._summaries

    @cached_property
    def _originals(self) -> set[str]:
        return {row["id"] for row in self._listed if "parentContractId" in row and not row["parentContractId"]}

    @cached_property
    def _count(self) -> int:
        return self._client.contract_count()

    @cached_property
    def _unlisted(self) -> dict[str, str | None]:
        """Return the contracts that are in Ontos's graph and not in its list, with their names if it has them."""
        links = self._assignments.everything
        if links is None:
            return {}
        names: dict[str, str | None] = dict.fromkeys(entity.contract for entity in links if entity.contract)
        names.update(self._assignments.contract_names)
        listed = {row["id"] for row in self._listed}
        return {key: name for key, name in names.items() if key not in listed}

    def _unknown(self, reference: str) -> str:
        names = {row["name"].lower(): row["name"] for row in self._listed}
        close = [names[name] for name in get_close_matches(reference.lower(), names, 1) if names[name] != reference]
        message = f"Ontos at {self._client.url} has no contract named {reference!r} that is not retired."
        if close:
            message += f" Did you mean {close[0]!r}?"
        if self._count > len(self._listed):
            message += (
                f" It lists only {len(self._listed)} of its {self._count} contracts: no drafts, and never more than "
                f"{_LISTED_CONTRACTS}."
            )
        return f"{message} Check the name, or give the id from the address of the contract's page."
