"""HTTP to DataHub's metadata service. Every write is an upsert, so every call can be repeated."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any
from urllib.parse import quote

import requests

from ..errors import InputError, ServiceError
from ..http import Session, base_url, retry_after, retrying
from .urns import Aspect, Json

_BATCH = 1000
_CONNECTIONS = 6
_LONGEST_PAUSE = 30
_HEADERS = {"X-RestLi-Protocol-Version": "2.0.0"}


class Rejected(ServiceError):
    """DataHub is up and knows the caller, but will not take one aspect."""


class DataHubClient:
    """Reads and writes aspects at the metadata service (GMS). ``backoff`` is the first retry's pause in seconds."""

    def __init__(
        self, url: str, token: str | None = None, *, timeout: float = 30, retries: int = 4, backoff: float = 1
    ) -> None:
        if not timeout > 0 or retries < 0:
            raise InputError("DataHub's timeout must be above 0, and its retries 0 or more.")
        self.url = base_url(url, "The DataHub URL")
        self._token = (token or "").strip()
        self._retries, self._backoff = retries, backoff
        self._session = Session(timeout)

    def read(self, urn: str, name: str) -> Json | None:
        """Return an aspect's current value, or None if the entity or the aspect does not exist."""
        response = self._call("GET", f"/aspects/{quote(urn, safe='')}?aspect={name}&version=0", f"{name} of {urn}")
        if response.status_code == 404:
            return None
        try:
            (value,) = response.json()["aspect"].values()
            return {**value}
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise self._not_the_service(response) from error

    def version(self) -> str:
        """Return the server's version. DataHub tells it to anyone, so this does not test the login."""
        response = self._call("GET", "/config", "server's configuration")
        try:
            return str(response.json()["versions"]["acryldata/datahub"]["version"])
        except (ValueError, LookupError, TypeError) as error:
            raise self._not_the_service(response) from error

    def query(self, text: str, **variables: Any) -> Json:
        """Return the data of a GraphQL query. Raises `Rejected` if DataHub answers with errors."""
        response = self._call("POST", "/api/graphql", "GraphQL query", {"query": text, "variables": variables})
        try:
            answer = response.json()
            if answer.get("errors"):
                raise Rejected(f"DataHub refused a GraphQL query: {answer['errors'][0]['message'][:500]}", 400)
            return {**answer["data"]}
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise self._not_the_service(response) from error

    def write(self, *stages: Iterable[Aspect]) -> list[int]:
        """Write one stage after the other, and return how many aspects each had.

        An outage ends it at once. A rejected aspect is raised at the end.
        """
        pool, counts, rejection = ThreadPoolExecutor(_CONNECTIONS), [], None
        try:
            for stage in map(iter, stages):
                counts.append(0)
                while batch := list(islice(stage, _BATCH)):
                    counts[-1] += len(batch)
                    for error in pool.map(self._upsert, batch):
                        rejection = rejection or error
        finally:
            pool.shutdown(cancel_futures=True)
        if rejection:
            raise rejection
        return counts

    def _upsert(self, aspect: Aspect) -> Rejected | None:
        proposal = {
            "entityType": aspect.urn.split(":")[2],
            "entityUrn": aspect.urn,
            "changeType": "UPSERT",
            "aspectName": aspect.name,
            # The value travels as bytes, which Rest.li reads from ASCII only.
            "aspect": {"contentType": "application/json", "value": json.dumps(aspect.value, ensure_ascii=True)},
        }
        body, subject = {"proposal": proposal, "async": "false"}, f"{aspect.name} of {aspect.urn}"
        try:
            self._call("POST", "/aspects?action=ingestProposal", subject, body)
        except Rejected as error:
            return error
        return None

    def _call(self, method: str, path: str, subject: str, body: Json | None = None) -> requests.Response:
        repeat = retrying(self._retries + 1, self._backoff, _LONGEST_PAUSE)
        return repeat(self._attempt, method, path, subject, body)

    def _attempt(self, method: str, path: str, subject: str, body: Json | None) -> requests.Response:
        try:
            response = self._session.send(method, self.url + path, self._token, body, headers=_HEADERS)
        except requests.RequestException as error:
            problem = f"Cannot reach DataHub at {self.url} ({type(error).__name__})."
            raise ServiceError(f"{problem} Check the URL, its certificate, and that the service is up.") from error
        status = response.status_code
        if status < 300 and "html" not in response.headers.get("Content-Type", ""):
            return response
        if (method, status) == ("GET", 404):
            return response
        raise self._failure(response, subject)

    def _failure(self, response: requests.Response, subject: str) -> ServiceError:
        status = response.status_code
        answer = f"DataHub at {self.url} answered {status} for the {subject}: {_reason(response)}."
        if status == 429 or status >= 500:
            return ServiceError(f"{answer} Try again later.", status, retry_after(response))
        if status == 401:
            advice = "Check that the access token is current." if self._token else "Give an access token."
            return ServiceError(f"DataHub at {self.url} refused the login. {advice}", status)
        if status == 403:
            return Rejected(
                f"{answer} Give the token's user Edit Entity on it and, for a link, on both datasets.", status
            )
        if status < 400 or status in (404, 405):
            return self._not_the_service(response)
        return Rejected(f"{answer} Check that part of the contract, and DataHub's version.", status)

    def _not_the_service(self, response: requests.Response) -> ServiceError:
        return ServiceError(
            f"{self.url} does not answer as DataHub's metadata service does (HTTP {response.status_code}). "
            "Give that service's URL, such as http://datahub-gms:8080 or https://datahub.example.com/api/gms.",
            response.status_code,
        )


def _reason(response: requests.Response) -> str:
    try:
        message: Any = response.json()["message"]
    except (ValueError, LookupError, TypeError):
        message = response.reason
    return " ".join(str(message).split())[:500].rstrip(".")


def client_from_environment(url: str) -> DataHubClient:
    """Return a client that logs in with ``DATAHUB_GMS_TOKEN``, as DataHub's own command does."""
    return DataHubClient(url, os.environ.get("DATAHUB_GMS_TOKEN"))
