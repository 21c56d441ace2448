"""What the clients of Ontos, Databricks and DataHub share: URLs, a session and retries."""

from __future__ import annotations

import logging
import math
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import tenacity

from .errors import InputError, ServiceError

if TYPE_CHECKING:
    import requests

log = logging.getLogger(__name__)


def base_url(text: str, what: str) -> str:
    """Return an http(s) URL with no slash at its end. A bare host means https.

    An error does not repeat the text, which may hold secrets.
    """
    url = text.strip() if "://" in text else f"https://{text.strip()}"
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in url
    except ValueError:
        valid = False
    if not valid:
        raise InputError(f"{what} is missing or not an http(s) URL. Write it as https://host.")
    if "@" in parts.netloc:
        raise InputError(f"{what} holds a user name or password. Give the credentials separately.")
    return f"{parts.scheme}://{parts.netloc}{parts.path}".rstrip("/")


def connection_url(connection: Any, scheme: str) -> str:
    """Return the URL of an Airflow connection, for `base_url` to check. ``scheme`` is used if it states none.

    The host may have a scheme, a port and a path. The field ``schema`` holds the scheme or, in a URI, the path.
    """
    host, schema = (connection.host or "").strip(), (connection.schema or "").strip("/")
    if schema in ("http", "https"):
        scheme, schema = schema, ""
    if "://" in host:
        scheme, _, host = host.partition("://")
    authority, _, path = re.split(r"[?#]", host)[0].partition("/")
    if connection.port and not re.search(r":\d+$", authority):
        authority = f"{authority}:{connection.port}"
    return "/".join(filter(None, (f"{scheme}://{authority}", path.strip("/"), schema)))


class Session:
    """Sends single requests over connections that it keeps open. It follows no redirect, so a login goes to one host.

    :param timeout: Seconds to wait for an answer.
    :param connect_timeout: Seconds to wait for a connection, if that is to be less.
    """

    def __init__(self, timeout: float, connect_timeout: float = math.inf) -> None:
        import requests  # Parsing a DAG imports this module.

        self._session = requests.Session()
        self._timeout = (min(connect_timeout, timeout), timeout)

    def close(self) -> None:
        self._session.close()

    def send(
        self, method: str, url: str, login: str | tuple[str, str], body: object = None, **options: Any
    ) -> requests.Response:
        """Return the response, whatever its status. Raises `requests.RequestException` if there is none.

        :param login: A bearer token, which may be empty, or a user and a password.
        :param body: Bytes are sent as they are, and anything else as JSON.
        """
        if isinstance(body, bytes):
            headers = {**options.get("headers", {}), "Content-Type": "application/octet-stream"}
            options |= {"data": body, "headers": headers}
        elif body is not None:
            options["json"] = body
        auth = _bearer(login) if isinstance(login, str) else login
        return self._session.request(method, url, auth=auth, timeout=self._timeout, allow_redirects=False, **options)


def _bearer(token: str) -> Callable[[requests.PreparedRequest], requests.PreparedRequest]:
    """Return an ``auth`` argument for requests, which would replace a plain header with an entry of ``~/.netrc``."""
    clean = "".join(token.split())  # A pasted line end would make requests quote the token in its error.

    def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
        if clean:
            request.headers["Authorization"] = f"Bearer {clean}"
        return request

    return sign


def retry_after(response: requests.Response) -> float:
    """Return the seconds that a response asks the caller to wait, or 0."""
    seconds = response.headers.get("Retry-After", "")
    return float(seconds) if seconds.isdecimal() else 0.0


def is_transient(error: BaseException) -> bool:
    """Return True if a service did not answer, is throttling or has an outage."""
    return isinstance(error, ServiceError) and (error.status is None or error.status == 429 or error.status >= 500)


def retrying(
    attempts: int, first_pause: float, longest_pause: float, when: Callable[[BaseException], bool] = is_transient
) -> tenacity.Retrying:
    """Return a callable that repeats a function while it raises an error that meets ``when``.

    The pauses grow by a random amount, and last at least as long as the service asked for.
    """
    backoff = tenacity.wait_random_exponential(multiplier=first_pause, min=first_pause, max=longest_pause)

    def error_of(state: tenacity.RetryCallState) -> BaseException | None:
        return state.outcome.exception() if state.outcome else None

    def pause(state: tenacity.RetryCallState) -> float:
        error = error_of(state)
        asked = error.retry_after if isinstance(error, ServiceError) else 0.0
        return max(backoff(state), min(asked, longest_pause))

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(when),
        stop=tenacity.stop_after_attempt(attempts),
        wait=pause,
        before_sleep=lambda state: log.warning("Attempt %d failed: %s", state.attempt_number, error_of(state)),
        reraise=True,
    )
