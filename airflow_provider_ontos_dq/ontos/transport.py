"""Sends HTTP requests to Ontos, with retries that never repeat a write and errors that say what to do."""

from __future__ import annotations

import random
import re
import time
from typing import Any

import requests
from urllib3.exceptions import ConnectTimeoutError

from ..errors import InputError, ServiceError
from ..http import Session, base_url, retry_after, retrying
from .errors import LoginRefused, MissingPermission, NoSuchRoute, NotFound, OutcomeUnknown
from .login import Login

_CONNECT_SECONDS = 10
_LONGEST_WAIT_SECONDS = 30
_PERMISSION = re.compile(r"feature '([^']+)'\. Required level: ([^.]+)")


class _Retryable(ServiceError):
    """An attempt failed in a way that allows another."""


class OntosTransport:
    def __init__(self, url: str, login: Login | None, timeout: float, retries: int, backoff: float) -> None:
        if not timeout > 0 or retries < 0:
            raise InputError("The Ontos timeout must be above 0, and the number of retries 0 or more.")
        self.url = base_url(url, "The Ontos URL").removesuffix("/api")
        self._login = login
        self._retries = retries
        self._backoff = backoff
        self.session = Session(timeout, _CONNECT_SECONDS)

    def pause(self, attempt: int) -> None:
        """Wait before a retry. The wait grows with each attempt, and is random so that callers do not collide again."""
        wait = self._backoff * 2**attempt * random.uniform(0.5, 1)
        time.sleep(min(wait, _LONGEST_WAIT_SECONDS))

    def json(self, method: str, path: str, **options: Any) -> Any:
        response = self.send(method, path, **options)
        try:
            return response.json()
        except ValueError as error:
            raise ServiceError(f"Ontos at {self.url} answered {method} {path} with no JSON. Check the URL.") from error

    def send(
        self, method: str, path: str, *, repeatable: bool = False, final: int | None = None, **options: Any
    ) -> requests.Response:
        """Call ``/api`` + ``path``, and return the response.

        A POST is sent again only if it is ``repeatable`` or cannot have reached Ontos. The status ``final`` is one
        that this route gives for good, so it is not retried.
        """
        repeatable = repeatable or method != "POST"

        def may_retry(error: BaseException) -> bool:
            return isinstance(error, _Retryable) and (final is None or error.status != final)

        repeat = retrying(self._retries + 1, self._backoff, _LONGEST_WAIT_SECONDS, may_retry)
        return repeat(self._attempt, method, path, repeatable, options)

    def _attempt(self, method: str, path: str, repeatable: bool, options: dict[str, Any]) -> requests.Response:
        call = f"{method} /api{path}"
        try:
            response = self._authorised(method, path, options)
        except requests.exceptions.SSLError as error:
            raise ServiceError(
                f"Cannot reach Ontos at {self.url}: TLS failed. Check the URL, or trust its certificate authority "
                "with REQUESTS_CA_BUNDLE."
            ) from error
        except requests.RequestException as error:
            problem = f"Cannot reach Ontos at {self.url} ({type(error).__name__} on {call})."
            if repeatable or _never_sent(error):
                raise _Retryable(f"{problem} Check the URL, and that the app is running.") from error
            raise OutcomeUnknown(f"{problem} The call may have taken effect. Try again.") from error
        status = response.status_code
        if status == 429 or status >= 500:
            problem = f"Ontos at {self.url} answered {status} to {call}: {_detail(response)}. Try again later."
            if not repeatable and status != 429:
                raise OutcomeUnknown(problem, status)
            raise _Retryable(problem, status, retry_after(response))
        self._judge(response, call)
        return response

    def _authorised(self, method: str, path: str, options: dict[str, Any]) -> requests.Response:
        """Send the request with a token, and once more with a new token if the proxy refuses it.

        That is safe even for a POST, because a refused request never reached Ontos.
        """
        url, token = f"{self.url}/api{path}", self._token()
        response = self.session.send(method, url, token, **options)
        if self._login and _turned_away(response) and self._login.discard(token):
            response = self.session.send(method, url, self._token(), **options)
        return response

    def _token(self) -> str:
        try:
            return self._login.token(self.session) if self._login else ""
        except LoginRefused:
            raise
        except ServiceError as error:
            raise _Retryable(str(error), error.status) from error

    def _judge(self, response: requests.Response, call: str) -> None:
        status = response.status_code
        if _turned_away(response):
            raise self._login_refused(response)
        if status == 405 or (status == 200 and response.content.strip() == b"null"):
            raise NoSuchRoute(f"Ontos at {self.url} has no route {call}. Version 1.0.0 or later is needed.", status)
        if status < 300:
            return
        detail = _detail(response)
        if "not found in request headers" in detail or detail == "User not found":
            raise self._login_refused(response)
        if status == 403:
            needed = _PERMISSION.search(detail)
            right = f"{needed[2]} on the feature '{needed[1]}'" if needed else f"a right ({detail})"
            raise MissingPermission(
                f"Ontos refused {call}: the caller's role lacks the permission {right}. "
                "Grant it in Ontos, under Settings, Roles.",
                status,
            )
        kind = NotFound if status == 404 else ServiceError
        raise kind(f"Ontos at {self.url} answered {status} to {call}: {detail}.", status)

    def _login_refused(self, response: requests.Response) -> LoginRefused:
        if response.is_redirect:
            how = "redirected the call, as it does to a login page"
        elif _is_html(response):
            how = f"answered {response.status_code} with a web page in place of data"
        else:
            how = f"answered {response.status_code}"
        remedy = (
            "Check that the URL is the app's, that the token is a current OAuth token, and that the caller has CAN USE "
            "on the app."
            if self._login
            else "No credentials were given: supply a token or a service principal."
        )
        return LoginRefused(f"Ontos at {self.url} refused the login: it {how}. {remedy}", response.status_code)


def _is_html(response: requests.Response) -> bool:
    return "html" in response.headers.get("Content-Type", "")


def _turned_away(response: requests.Response) -> bool:
    """Return True if the proxy in front of Ontos refused the call. A 403 of Ontos itself has a ``detail``."""
    status = response.status_code
    if status == 403:
        return b'"detail"' not in response.content
    return status == 401 or 300 <= status < 400 or (status == 200 and _is_html(response))


def _never_sent(error: requests.RequestException) -> bool:
    # A refused connection and an unknown host are subclasses of urllib3's ConnectTimeoutError.
    reason = getattr(error.args[0], "reason", None) if error.args else None
    return isinstance(reason, ConnectTimeoutError)


def _detail(response: requests.Response) -> str:
    try:
        body = response.json()
    except ValueError:
        body = "a web page" if _is_html(response) else response.text
    detail = body.get("detail", body.get("error", body)) if isinstance(body, dict) else body
    if isinstance(detail, list):
        detail = "; ".join(f"{item.get('loc')}: {item.get('msg')}" for item in detail if isinstance(item, dict))
    return " ".join(str(detail).split())[:300].rstrip(".") or "no reason given"
