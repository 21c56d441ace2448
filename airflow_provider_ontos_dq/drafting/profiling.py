"""Runs the profiler: in this process on the local engine, or as a job on Databricks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..backends.wheel import PROFILE_ENTRY_POINT
from ..errors import BrokenCheck, InputError, NotStored, ServiceError
from ..model.codec import FormatError, load_document
from ..runner.jobs.profiling.documents import FORMAT, PROFILE, REQUEST, Profile, ProfileRequest
from ..store.layout import run_file

if TYPE_CHECKING:
    from ..backends.databricks import DatabricksBackend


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
    from ..backends.working_folder import finished_job

    with finished_job(backend, PROFILE_ENTRY_POINT, REQUEST, request) as run:
        try:
            return _accepted(load_document(Profile, backend.store.read(run_file(run, PROFILE)), FORMAT))
        except (NotStored, FormatError) as error:
            raise ServiceError(f"The job succeeded, but its profile cannot be read: {error}") from error


def _accepted(profile: Profile) -> Profile:
    if profile.error:
        raise InputError(profile.error)
    return profile
