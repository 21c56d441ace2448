"""Fills in ODCS 3.2's ``${VAR}`` and ``${VAR:-default}`` from the environment."""

from __future__ import annotations

import os
import re

from ....errors import InputError
from .model import Contract
from .secrets import holds_a_secret, names_a_secret

PREFIX = "ODCS_"

_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")


def substitute(value: object, contract: Contract) -> str:
    """Return the value as text, with its variables filled in.

    A contract from Ontos sees only ``ODCS_VAR``, so that whoever can edit it cannot read the worker's secrets.
    Raises `InputError` for a variable that is not set or that holds a secret, as its value is stored in the plan.
    """

    def fill(found: re.Match[str]) -> str:
        if names_a_secret(found[1].removeprefix(PREFIX)):
            raise _refusal(found[1], contract, "name")
        names = [PREFIX + found[1], found[1]] if contract.from_file else [PREFIX + found[1]]
        text = next(filter(None, map(os.environ.get, names)), found[2])
        if text is None:
            raise InputError(f"{contract.location} uses {found[0]}. Set the environment variable {names[-1]}.")
        if holds_a_secret(text):
            raise _refusal(found[1], contract, "value")
        return text

    return _VARIABLE.sub(fill, "" if value is None else str(value))


def _refusal(name: str, contract: Contract, evidence: str) -> InputError:
    rename = " If it is no secret, rename it." if evidence == "name" else ""
    return InputError(
        f"{contract.location} uses the variable {name}, whose {evidence} says that it is a secret. Its value would "
        f"be stored in the plan and shown in reports, so take it out of the contract.{rename}"
    )
