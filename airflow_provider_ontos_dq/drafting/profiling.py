"""Runs the profiler: in this process on the local engine, or as a job on Databricks."""

from __future__ import annotations

import logging
import uuid
from contextlib import suppress
from typing import TYPE_CHECKING

from ..backends.base import Phase
from ..errors import BrokenCheck, InputError, NotStored, OntosDqError, ServiceError
from ..model.codec import FormatError, load_document
from ..runner.jobs.profiling.documents import FORMAT, PROFILE, Profile, ProfileRequest
from ..store.layout import run_file, run_folder

if TYPE_CHECKING:
    from ..backends.databricks import DatabricksBackend

log = logging.getLogger(__name__)

_POLL_INTERVAL = 5


def profile_locally(request: ProfileRequest) -> Profile:
    """Return the tables' profile. Raises `InputError` if one cannot be read."""
    from ..runner.engine.session import spark_session
    from ..runner.jobs.profiling.tables import profile

    try:
        with spark_session(request.engine_kind) as spark:
            return _accepted(profile(request, spark))
    except BrokenCheck as error:
        raise InputError(str(error)) from error


def profile_on_databricks(request: ProfileRequest, backend: DatabricksBackend) -> Profile:
    """Return the profile that one job makes. The job's folder in the store is removed afterwards."""
    run, store = f"profile-{uuid.uuid4().hex[:12]}", backend.store
    try:
        handle = backend.start_profile(run, request)
        log.info("Profiling on Databricks: %s", handle.url or f"run {handle.id}")
        try:
            state = backend.wait(handle, _POLL_INTERVAL)
        except BaseException:
            with suppress(OntosDqError):
                backend.cancel(handle)
            raise
        if state.phase is not Phase.SUCCEEDED:
            raise ServiceError(f"{state.error} Run 'ontos-dq doctor' with the same flags to check the compute.")
        try:
            return _accepted(load_document(Profile, store.read(run_file(run, PROFILE)), FORMAT))
        except (NotStored, FormatError) as error:
            raise ServiceError(f"The job succeeded, but its profile cannot be read: {error}") from error
    finally:
        try:
            store.delete_folder(run_folder(run))
        except OntosDqError as error:
            log.warning("%s may be left. %s", store.location(run_folder(run)), error)


def _accepted(profile: Profile) -> Profile:
    if profile.error:
        raise InputError(profile.error)
    return profile
