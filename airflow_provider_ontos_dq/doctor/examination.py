"""Runs the doctor's checks in order. One part's failure does not keep the others from being checked."""

from __future__ import annotations

import importlib.metadata
import platform
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from .. import __version__
from ..backends.base import Backend
from ..backends.databricks import DatabricksBackend
from ..backends.engines import Databricks, Engine
from ..backends.local import LocalBackend
from ..datahub.client import DataHubClient
from ..errors import InputError, OntosDqError, ServiceError
from ..http import is_transient
from ..ontos.client import OntosClient
from ..store.base import Store
from ..store.layout import run_file, run_folder
from ..store.volume import VolumeStore
from ..workspace import Workspace
from . import services
from .findings import Finding, Outcome, has_failed
from .scenarios import Places
from .self_test import SelfTestJob
from .services import Grants

_PACKAGES = (
    "apache-airflow",
    "apache-airflow-providers-databricks",
    "apache-airflow-providers-common-compat",
    "rdflib",
    "sqlglot",
)
_NAME = r"[\w-]+"


@dataclass(kw_only=True)
class Installation:
    """What the doctor checks. A service is a function that opens it, so that a wrong setting becomes a finding."""

    engine: Engine
    store: Callable[[], Store]
    workspace: Callable[[], Workspace] | None = None
    """Needed for the Databricks engine and for a volume."""
    ontos: Callable[[], OntosClient] | None = None
    datahub: Callable[[], DataHubClient] | None = None
    scratch_schema: str | None = None
    readable_tables: Sequence[str] = ()
    secrets: Sequence[str] = ()
    """Texts that must not appear in the output."""


def examine(installation: Installation) -> list[Finding]:
    """Check every part, and return the findings. Raises `InputError` only for arguments that make no sense."""
    _check_arguments(installation)
    return _Examination(installation).findings()


def _check_arguments(installation: Installation) -> None:
    schema, tables = installation.scratch_schema, installation.readable_tables
    if (schema is not None or tables) and not isinstance(installation.engine, Databricks):
        raise InputError(
            "The local engine has no catalog. Leave out scratch_schema (--scratch-schema) "
            "and readable_tables (--readable-table)."
        )
    if schema is not None and not re.fullmatch(rf"{_NAME}\.{_NAME}", schema):
        raise InputError(f"scratch_schema (--scratch-schema) is {schema!r}. Write it as CATALOG.SCHEMA.")
    for table in tables:
        if table.count(".") != 2:
            raise InputError(f"readable_tables (--readable-table) has {table!r}. Write it as CATALOG.SCHEMA.TABLE.")


class _Examination:
    def __init__(self, installation: Installation) -> None:
        self._given = installation
        self._engine = installation.engine
        self._token = uuid.uuid4().hex[:12]
        self._run = f"doctor-{self._token}"
        self._workspace: Workspace | None = None
        self._store: Store | None = None
        self._grants = Grants()

    def findings(self) -> list[Finding]:
        ontos, datahub = self._given.ontos, self._given.datahub
        found = [Finding("provider", Outcome.OK, _versions())]
        if ontos:
            found += _guarded("Ontos", lambda: services.check_ontos(ontos()))
        else:
            found.append(Finding("Ontos", Outcome.SKIPPED, "Give ontos_conn_id or --ontos."))
        if datahub:
            found += _guarded("DataHub", lambda: services.check_datahub(datahub()))
        else:
            found.append(Finding("DataHub", Outcome.SKIPPED, "Give datahub_conn_id or --datahub."))
        try:
            found += self._engine_findings()
        finally:
            found += _guarded("cleaning up", self._remove_folder)
        secrets = list(self._given.secrets)
        if isinstance(self._engine, Databricks):
            secrets += services.secrets_of(self._engine)
        return [finding.without(secrets) for finding in found]

    def _engine_findings(self) -> list[Finding]:
        """Check the login, the store and the job, as far as each allows the next."""
        found: list[Finding] = []
        for part, check in (("Databricks", self._log_in), ("store", self._use_store), ("job", self._run_job)):
            if has_failed(found):
                found.append(Finding(part, Outcome.SKIPPED, "It needs what has failed above."))
            else:
                found += _guarded(part, check)
        return found

    def _log_in(self) -> Iterator[Finding]:
        if self._given.workspace is None:
            yield Finding("Databricks", Outcome.SKIPPED, "The engine is local, and the store is no volume.")
            return
        self._workspace = self._given.workspace()
        try:
            self._grants = Grants(services.logged_in_principal(self._workspace))
        except ServiceError as error:
            yield Finding("Databricks", Outcome.FAILED, str(error), services.LOGIN_REMEDY)
        else:
            yield Finding("Databricks", Outcome.OK, f"Logged in as {self._grants.principal}.")

    def _use_store(self) -> Iterator[Finding]:
        store, path, content = self._given.store(), run_file(self._run, "probe"), self._token.encode()
        try:
            store.write(path, content)
            self._store = store
            works = store.read(path) == content and store.names(run_folder(self._run)) == ["probe"]
            store.delete(path)
            works = works and not store.names(run_folder(self._run))
        except (ServiceError, OSError) as error:
            yield Finding("store", Outcome.FAILED, str(error), self._store_remedy(store, error))
            return
        if works:
            yield Finding("store", Outcome.OK, f"{store.root} can be written, read, listed and deleted from.")
        else:
            message = f"{store.root} does not show a change at once, so a job's report could be missed."
            yield Finding("store", Outcome.FAILED, message, "Use a store that is read without a cache.")

    def _store_remedy(self, store: Store, error: Exception) -> str:
        if not isinstance(store, VolumeStore):
            return f"Let this login read, write, list and delete below {store.root}."
        return "" if is_transient(error) else self._grants.on_volume(store.root)

    def _run_job(self) -> Iterator[Finding]:
        assert self._store, "The store was checked before."
        grants, backend = self._grants, self._backend(self._store)
        if isinstance(self._engine, Databricks) and self._workspace:
            if self._engine.job_id is not None:
                finding, self._engine = services.inspect_users_job(self._workspace, self._engine)
                backend = self._backend(self._store)
                yield finding
            grants = Grants(services.job_principal(self._engine, grants.principal))
        places = Places(backend.engine_kind, self._given.scratch_schema, self._token)
        yield from SelfTestJob(
            engine=self._engine,
            backend=backend,
            workspace=self._workspace,
            run=self._run,
            places=places,
            readable_tables=self._given.readable_tables,
            grants=grants,
        ).findings()
        if not places.has_schema:
            message = "Give scratch_schema or --scratch-schema: a CATALOG.SCHEMA in which the job may create tables."
            yield Finding("quarantine and declared keys", Outcome.SKIPPED, message)

    def _backend(self, store: Store) -> Backend:
        if not isinstance(self._engine, Databricks):
            return LocalBackend(self._engine, store)
        assert self._workspace, "The login was checked before."
        return DatabricksBackend(replace(self._engine, job=None), store, self._workspace)

    def _remove_folder(self) -> Iterable[Finding]:
        if self._store:
            self._store.delete_folder(run_folder(self._run))
        return ()


def _guarded(part: str, check: Callable[[], Iterable[Finding]]) -> list[Finding]:
    """Return a check's findings, with its error as the last. Our own errors name their remedy."""
    found = []
    try:
        for finding in check():
            found.append(finding)
    except Exception as error:
        message = str(error) if isinstance(error, OntosDqError) else f"{type(error).__name__}: {error}"
        found.append(Finding(part, Outcome.FAILED, message))
    return found


def _versions() -> str:
    versions = [f"Version {__version__} on Python {platform.python_version()} ({platform.system()})"]
    for package in _PACKAGES:
        with suppress(importlib.metadata.PackageNotFoundError):
            versions.append(f"{package} {importlib.metadata.version(package)}")
    return f"{', '.join(versions)}."
