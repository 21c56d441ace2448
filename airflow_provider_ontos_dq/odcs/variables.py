"""ODCS 3.2's ``${VAR}`` and ``${VAR:-default}``, filled from the environment."""

from __future__ import annotations

import os
import re
from typing import Any

from ..errors import InputError

PREFIX = "ODCS_"
"""A contract's author is not the worker's owner, so only variables that are meant for contracts can be read."""

_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")


def substitute(value: Any, location: str) -> str:
    def fill(found: re.Match[str]) -> str:
        text = os.environ.get(PREFIX + found[1]) or found[2]
        if text is None:
            raise InputError(f"{location} uses {found[0]}. Set the environment variable {PREFIX}{found[1]}.")
        return text

    return _VARIABLE.sub(fill, "" if value is None else str(value))
