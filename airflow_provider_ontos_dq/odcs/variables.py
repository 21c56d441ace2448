"""ODCS 3.2's ``${VAR}`` and ``${VAR:-default}``, filled from the environment."""

from __future__ import annotations

import os
import re

from ..errors import InputError
from .model import Contract

PREFIX = "ODCS_"

_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")


def substitute(value: object, contract: Contract) -> str:
    """Whoever can edit a contract in Ontos must not read the worker's secrets, so it sees only ``ODCS_VAR``."""

    def fill(found: re.Match[str]) -> str:
        names = [PREFIX + found[1], found[1]][: 1 + contract.from_file]
        text = next(filter(None, map(os.environ.get, names)), found[2])
        if text is None:
            raise InputError(f"{contract.location} uses {found[0]}. Set the environment variable {names[-1]}.")
        return text

    return _VARIABLE.sub(fill, "" if value is None else str(value))
