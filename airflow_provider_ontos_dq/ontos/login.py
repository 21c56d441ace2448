"""Gets the bearer token, from the user or by Databricks OAuth, and lists the rights that the caller's role needs."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Mapping
from typing import Protocol

import requests

from ..errors import InputError, ServiceError
from ..http import Session, base_url
from .errors import LoginRefused

_TOKEN = re.compile(r"[!-~]+")
_RENEW_EARLY_SECONDS = 60


class Login(Protocol):
    def token(self, session: Session) -> str:
        """Return a token that has not expired."""

    def discard(self, token: str) -> bool:
        """Forget a token that was refused. Return True if a new one can be fetched."""


class BearerToken:
    def __init__(self, token: str) -> None:
        self._token = token.strip()
        if not _TOKEN.fullmatch(self._token):
            raise InputError("The token is empty or holds spaces or special characters. Give the token alone.")

    def token(self, session: Session) -> str:
        return self._token

    def discard(self, token: str) -> bool:
        return False


class ServicePrincipal:
    """Fetches a token when first needed, and again shortly before it expires. Threads share one token."""

    def __init__(self, workspace_url: str, client_id: str, client_secret: str) -> None:
        self._endpoint = f"{base_url(workspace_url, 'The Databricks workspace URL')}/oidc/v1/token"
        self._client_id = client_id.strip()
        self._secret = client_secret.strip()
        if not (_TOKEN.fullmatch(self._client_id) and _TOKEN.fullmatch(self._secret)):
            raise InputError("The OAuth client id or secret is empty, or holds spaces or special characters. Check it.")
        self._lock = threading.Lock()
        self._token = ""
        self._renew_at = 0.0

    def token(self, session: Session) -> str:
        with self._lock:
            if not self._token or time.monotonic() >= self._renew_at:
                self._token, lifetime = self._fetch(session)
                self._renew_at = time.monotonic() + lifetime - min(_RENEW_EARLY_SECONDS, lifetime / 2)
            return self._token

    def discard(self, token: str) -> bool:
        with self._lock:
            if self._token == token:
                self._token = ""
        return True

    def _fetch(self, session: Session) -> tuple[str, float]:
        form = {"grant_type": "client_credentials", "scope": "all-apis"}
        try:
            response = session.send("POST", self._endpoint, (self._client_id, self._secret), data=form)
        except requests.RequestException as error:
            raise ServiceError(
                f"Cannot reach {self._endpoint} to log in ({type(error).__name__}). Check the workspace URL."
            ) from error
        status = response.status_code
        if status == 429 or status >= 500:
            raise ServiceError(f"{self._endpoint} answered {status} to the login. Try again later.", status)
        try:
            body = response.json()
            token, lifetime = body["access_token"], float(body.get("expires_in", 3600))
            if status == 200 and _TOKEN.fullmatch(token):
                return token, lifetime
        except (ValueError, KeyError, TypeError):
            pass
        raise LoginRefused(
            f"The login was refused: {self._endpoint} answered {status} and gave no token. "
            "Check the workspace URL, the client id, and that the OAuth secret has not expired.",
            status,
        )


READ = "read shapes and contracts"
_LEVELS = ("Read-only", "Read/Write", "Admin")
_NEEDED = {
    READ: {"semantic-models": "Read-only", "data-contracts": "Read-only"},
    "publish": {"semantic-models": "Read/Write", "data-domains": "Read/Write"},
    "promote": {"data-contracts": "Read/Write"},
}


def missing_rights(granted: Mapping[str, str]) -> dict[str, str]:
    """Return, for each thing that the role cannot do, a sentence that names the rights it lacks."""
    gaps = {}
    for aim, needed in _NEEDED.items():
        lacking = [
            f"{level} on '{feature}'"
            for feature, level in needed.items()
            if granted.get(feature) not in _LEVELS[_LEVELS.index(level) :]
        ]
        if lacking:
            gaps[aim] = f"To {aim}, the role needs {' and '.join(lacking)}."
    return gaps
