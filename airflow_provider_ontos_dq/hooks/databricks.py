"""Backends and stores on Airflow connections. The only module that uses private names of the Databricks provider."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from contextlib import closing
from types import SimpleNamespace
from typing import Any

import requests
import tenacity
from airflow.providers.databricks.hooks.databricks import DatabricksHook

from ..backends.base import Backend
from ..backends.databricks import DatabricksBackend
from ..backends.engines import Databricks, Engine, Local
from ..backends.local import LocalBackend
from ..compat import AirflowException, AirflowNotFoundException, ObjectStoragePath
from ..errors import InputError, ServiceError
from ..http import Session
from ..store.base import Store
from ..store.objects import ObjectStore
from ..store.opening import is_object_storage, open_store
from ..workspace import Workspace

_CONNECTION_FIELDS = ("conn_id", "conn_type", "host", "port", "schema", "login", "password", "extra", "extra_dejson")
_READING_A_CONNECTION = threading.Lock()
"""A triggerer's threads share one channel to its supervisor, and up to Airflow 3.2.1 they race on it."""


class HookTransport:
    """Sends with the address, login and proxies of a `DatabricksHook`.

    The hook's own calls cannot reach the Files API, ignore ``Retry-After`` and raise on a state they do not know.
    """

    def __init__(self, conn_id: str) -> None:
        self._conn_id = conn_id
        self._hook: DatabricksHook | None = None

    def log_in_again(self) -> None:
        self._hook = None

    def send(
        self,
        method: str,
        endpoint: str,
        query: Mapping[str, Any] | None,
        body: Mapping[str, Any] | bytes | None,
        stream: bool = False,
    ) -> requests.Response:
        hook, token, headers = self._log_in()
        login = token or (hook.databricks_conn.login or "", hook.databricks_conn.password or "")
        url = hook._endpoint_url(f"api/{endpoint}")  # type: ignore[no-untyped-call]
        proxies = getattr(hook, "proxies", None)  # Older Databricks providers have no such setting.
        try:
            with closing(Session(hook.timeout_seconds)) as session:  # Nothing would close a session that was kept.
                return session.send(
                    method, url, login, body, params=query, headers=headers, proxies=proxies, stream=stream
                )
        except requests.RequestException as error:
            raise ServiceError(f"Databricks at {hook.host} did not answer: {error}") from error

    def _log_in(self) -> tuple[DatabricksHook, str | None, dict[str, str]]:
        """Return the hook, its token and its further headers. Whatever the login raises becomes one of our errors."""
        try:
            hook = self._hook = self._hook or _connected_hook(self._conn_id)
            if hook.host:
                return hook, hook._get_token(), dict(hook._get_aad_headers())
        except AirflowNotFoundException as error:
            raise InputError(f"There is no Airflow connection {self._conn_id!r}. Add one for Databricks.") from error
        except Exception as error:
            status = 401 if _is_refusal(error) else None
            raise ServiceError(f"The Databricks connection {self._conn_id!r} cannot log in: {error}", status) from error
        raise InputError(f"The Databricks connection {self._conn_id!r} has no host. Give it the workspace's.")


def _connected_hook(conn_id: str) -> DatabricksHook:
    """Return a hook that holds a plain copy of its connection, and so never calls Airflow again.

    From Airflow 3.1 on, each use of a connection's ``extra_dejson`` is a message to the supervising process.
    """
    hook = DatabricksHook(conn_id, timeout_seconds=60, caller="ontos-dq")
    with _READING_A_CONNECTION:
        fields = {name: getattr(hook.databricks_conn, name) for name in _CONNECTION_FIELDS}
    vars(hook)["databricks_conn"] = SimpleNamespace(**fields)
    return hook


def _is_refusal(error: Exception) -> bool:
    """Return True if a login failed for a reason that lasts. An outage must not end the wait for a running job."""
    cause = error.__context__
    if isinstance(cause, tenacity.RetryError | OSError) and not isinstance(cause, requests.HTTPError):
        return False
    return isinstance(error, AirflowException | ValueError)


def get_workspace(conn_id: str) -> Workspace:
    return Workspace(HookTransport(conn_id))


def get_store(root: str, conn_id: str | None = None) -> Store:
    """Open a store. No call is made until it is used.

    ``conn_id`` is the Databricks connection of a volume (default ``databricks_default``), or the connection of
    object storage (default: credentials from the environment). A folder needs none.
    """
    if conn_id and is_object_storage(root):
        try:
            filesystem = ObjectStoragePath(root, conn_id=conn_id).fs
        except (ImportError, ValueError) as error:
            raise InputError(
                f"The store cannot be opened with the connection {conn_id!r}: {error}. "
                "Install Airflow's provider for that storage, or leave the connection out."
            ) from error
        return ObjectStore(root, filesystem)
    return open_store(root, get_workspace(conn_id or DatabricksHook.default_conn_name))


def get_backend(engine: Engine, store: str, store_conn_id: str | None = None) -> Backend:
    """Return the backend of an engine whose templates are rendered. Its ``store`` attribute is the opened store.

    The Databricks engine reaches its volume with its own connection, unless ``store_conn_id`` names another.
    """
    if isinstance(engine, Local):
        return LocalBackend(engine, get_store(store, store_conn_id))
    if not isinstance(engine, Databricks):
        raise InputError(f"The engine is {engine!r}. Give Databricks(...) or Local(...).")
    workspace = get_workspace(engine.conn_id)
    opened = get_store(store, store_conn_id) if store_conn_id else open_store(store, workspace)
    return DatabricksBackend(engine, opened, workspace)
