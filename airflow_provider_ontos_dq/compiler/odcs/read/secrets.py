"""Fills in ODCS 3.2's ``${VAR}`` from the environment, and keeps passwords and tokens out of the plan."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Mapping
from typing import Any

from ....errors import InputError
from ....runner.masking.names import snake
from .loader import as_json
from .model import Contract

_HIDDEN = "***"
_SECRET_NAME = re.compile(
    r"secret(?!ar)|passw(or)?d|pass_?phrase|credential|authorization$|connection_?string|^airflow_conn_|"
    r"(?<!min_)(?<!max_)token(_value|_?[0-9]+)?$|(^|_)(pwd|pass|pat|dsn|sig|creds|webhook(_url)?)$|"
    r"(api|access|account|private|auth|session|encryption|signing|fernet|ssh|sas|master|client|app)_?key(_|$)"
)
_IN_URL = re.compile(
    r"(://[^/\s:@]*:)[^/\s]+(?=@)|(://hooks\.slack\.com/|\.webhook\.office\.com/|://discord\.com/api/webhooks/)\S+"
)
# A parameter of a URL or of a connection string, and a variable's default.
_PARAMETER = re.compile(r"(?P<lead>(?:[?;&]|\$\{)(?P<name>[\w.-]+)(?:=|:-))(?:\{[^{}]*\}|[^;&}\s]+)")
# A line of another engine's configuration, and a key that a missing space has joined to its value.
_SETTING = re.compile(r"^(?P<lead>[ \t-]*(?P<name>\w[\w.-]*):[ \t]*)\S.*", re.MULTILINE)


@functools.lru_cache(maxsize=4096)
def names_a_secret(name: str) -> bool:
    """Return True for the name of a variable or a setting such as ``API_TOKEN`` or ``dbPassword``."""
    return bool(_SECRET_NAME.search(snake(name)))


def holds_a_secret(text: str) -> bool:
    """Return True for a URL or a connection string with a password or a token in it."""
    return _text_without_secrets(text) != text


def without_secrets(value: Any) -> Any:
    """Return part of a contract as plain JSON values, with ``***`` for each secret that its name or form gives away."""
    if isinstance(value, Mapping):
        return {_without_settings(key): _entry(value, key) for key in value}
    if isinstance(value, list):
        return [without_secrets(item) for item in value]
    plain = as_json(value)
    return _text_without_secrets(plain) if isinstance(plain, str) else plain


def _entry(mapping: Mapping[str, Any], key: str) -> Any:
    value = without_secrets(mapping[key])
    name = str(mapping.get("property")) if key == "value" else key  # A custom property has its name beside its value.
    if value and value is not True and names_a_secret(name):
        return _HIDDEN
    return _without_settings(value) if key == "implementation" and isinstance(value, str) else value


def _text_without_secrets(text: str) -> str:
    if ":" not in text and "=" not in text:
        return text
    return _PARAMETER.sub(_hidden_by_name, _IN_URL.sub(lambda found: (found[1] or found[2]) + _HIDDEN, text))


def _without_settings(text: str) -> str:
    return _SETTING.sub(_hidden_by_name, text) if ":" in text else text


def _hidden_by_name(found: re.Match[str]) -> str:
    return found["lead"] + _HIDDEN if names_a_secret(found["name"]) else found[0]


PREFIX = "ODCS_"

_KEY_OF_A_TABLE = re.compile(r"(primary|foreign|unique|partition|sort|join|business|natural|surrogate|row|date)_key$")
_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")


def substitute(value: object, contract: Contract) -> str:
    """Return the value as text, with its variables filled in.

    A contract from Ontos sees only ``ODCS_VAR``, so that whoever can edit it cannot read the worker's secrets.
    Raises `InputError` for a variable that is not set or that holds a secret, as its value is stored in the plan.
    """

    def fill(found: re.Match[str]) -> str:
        name = found[1].removeprefix(PREFIX)
        if names_a_secret(name) or (snake(name).endswith("_key") and not _KEY_OF_A_TABLE.search(snake(name))):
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
