"""Runs the checks in a separate process on the worker, in the worker's own Python or in another environment's."""

from __future__ import annotations

import importlib.util
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from packaging.requirements import Requirement

from ..errors import InputError, NotStored
from ..model.codec import digest
from ..model.spec import EngineKind, RunSpec
from ..state.marks import copy_marks, folders_of
from ..store.base import Store
from ..store.folder import FolderStore
from ..store.layout import JOB_EXIT, JOB_LOG, MARKS, WHEELS, plan_path, run_file, run_folder, self_test_path, spec_path
from . import supervisor
from .base import Backend, JobHandle, JobState, Phase, seconds
from .engines import Local
from .wheel import PACKAGE, upload_wheel

_GRACE = 120
"""Seconds that the supervisor gets to enforce the timeout itself."""
REQUIREMENTS = ("pysail>=0.7.2,<0.8", "pyspark-client>=4.2,<4.3", "sqlglot>=28")
"""The extra ``[local]``, without deltalake, which only changed rows and written tables need. The runner works around
the faults of these releases, so others could give wrong answers."""

_LIST_VERSIONS = """
import importlib.metadata, json
print(json.dumps({each.name.lower().replace("_", "-"): each.version for each in importlib.metadata.distributions()}))
"""


class LocalBackend(Backend):
    """Starts the runner as a detached process.

    The runner needs a real folder. With a folder store it works in the store. With any other store it works in a
    private temporary folder, and the first poll after its end moves the results to the store.
    """

    engine_kind = EngineKind.LOCAL

    def __init__(self, engine: Local, store: Store) -> None:
        super().__init__(store, {key: _absolute(str(path)) for key, path in engine.tables.items()})
        self._timeout = seconds("timeout", engine.timeout)
        self._python = None if engine.python is None else os.path.expanduser(engine.python)  # noqa: PTH111

    def _launch(self, spec: RunSpec) -> JobHandle:
        if spec.changed_since and (work := self._work_store(spec.run)) is not self.store:
            copy_marks(self.store, work, folders_of(self.store.load_plan(spec.plan), spec))
        self._run_detached(spec.run, "main", [spec_path(spec.run), plan_path(spec.plan)], WHEELS)
        return JobHandle(spec.run, socket.gethostname(), spec.plan, spec.partitions, self._deadline())

    def _launch_self_test(self, run: str) -> JobHandle:
        self._run_detached(run, "jobs.self_test", [self_test_path(run)], run_folder(run))
        return JobHandle(run, socket.gethostname(), "", (), self._deadline())

    def _run_detached(self, run: str, module: str, inputs: Sequence[str], wheel_folder: str) -> None:
        """Start a module of the runner. ``inputs`` are the files that it reads, and the first is its argument."""
        work = self._work_store(run)
        command = runner_command(self._python, module, work, wheel_folder)
        if work is not self.store:
            for path in inputs:
                work.write(path, self.store.read(path))
        supervisor.launch(_folder(work, run), [*command, work.location(inputs[0])], self._timeout)

    def _deadline(self) -> float:
        return time.time() + self._timeout + _GRACE

    def _state(self, handle: JobHandle) -> JobState:
        work = self._work_store(handle.run)
        if supervisor.is_alive(_folder(work, handle.run)):
            return JobState(Phase.RUNNING, detail=f"running on {handle.id}")
        if work is not self.store:
            self._move_results(work, handle.run)
        try:
            outcome = json.loads(self.store.read(run_file(handle.run, JOB_EXIT)))
        except NotStored:
            return JobState(Phase.BROKEN, detail="lost", error=_why_lost(handle), trace=self._log(handle))
        if outcome["code"] == 0 and not outcome["stopped"]:
            return JobState(Phase.SUCCEEDED, detail="ended", started=outcome["started"])
        log = self._log(handle)
        error = {
            "cancelled": "The local run was cancelled.",
            "timeout": f"The local run timed out after {self._timeout:g} seconds. Raise the engine's timeout.",
        }.get(outcome["stopped"]) or _why_failed(outcome["code"], log)
        return JobState(
            Phase.BROKEN, detail=outcome["stopped"] or "failed", error=error, trace=log, started=outcome["started"]
        )

    def _cancel(self, handle: JobHandle) -> None:
        supervisor.ask_to_stop(_folder(self._work_store(handle.run), handle.run))

    def _work_store(self, run: str) -> Store:
        if isinstance(self.store, FolderStore):
            return self.store
        return FolderStore(_private_folder() / digest([self.store.root, run])[:32])

    def _move_results(self, work: Store, run: str) -> None:
        copy_marks(work, self.store, (f"{MARKS}/{name}" for name in work.names(MARKS)))
        # The outcome goes last: whoever sees it in the store finds the report there too.
        for name in sorted(work.names(run_folder(run)), key=lambda name: name == JOB_EXIT):
            # Another poll may have just moved it. A folder holds only the job's own working files.
            with suppress(NotStored, IsADirectoryError):
                self.store.write(run_file(run, name), work.read(run_file(run, name)))
        shutil.rmtree(work.root, ignore_errors=True)

    def _log(self, handle: JobHandle) -> str:
        with suppress(NotStored):
            return self.store.read(run_file(handle.run, JOB_LOG))[-8000:].decode(errors="replace").strip()
        return ""


def _absolute(path: str) -> str:
    return path if "://" in path else str(Path(path).expanduser().absolute())


def _folder(work: Store, run: str) -> Path:
    return Path(work.location(run_folder(run)))


def _private_folder() -> Path:
    folder = Path(tempfile.gettempdir(), f"ontos-dq-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise InputError(f"{folder} is open to other users, and reports hold data. Remove it, or set TMPDIR.")
    return folder


def _why_lost(handle: JobHandle) -> str:
    if handle.id == socket.gethostname():
        return "The local run was killed before it ended. Was the worker restarted, or short of memory?"
    return (
        f"The local run was started on {handle.id} and cannot be seen from {socket.gethostname()}. "
        "Wait for it in the task that starts it, or use a folder store that both machines share."
    )


def _why_failed(code: int, log: str) -> str:
    if code < 0:
        return f"The local run was killed by signal {-code}. Was the worker short of memory?"
    _, traceback, frames = log.rpartition("Traceback (most recent call last):\n")
    exception = re.search(r"^\S.*", frames, re.MULTILINE | re.DOTALL) if traceback else None
    return f"The local run failed with exit code {code}: {exception[0][:2000] if exception else log[-2000:]}"


def runner_command(python: str | None, module: str, work: Store, wheel_folder: str) -> list[str]:
    """Return a command that calls ``main`` in a module of the runner. Raises `InputError` if Sail is not installed.

    Another environment gets the runner as the wheel that Databricks would get, so it needs only `REQUIREMENTS`.
    """
    if python is None:
        if not all(map(importlib.util.find_spec, ("pysail", "pyspark"))):
            raise InputError(
                "The local engine is not installed. Install airflow-provider-ontos-dq[local], "
                "or name an environment that has it with Local(python=...) or --python."
            )
        return [sys.executable, "-c", _program(__name__.partition(".")[0], module)]
    _require_engine(python)
    code = f"import sys; sys.path.insert(0, sys.argv.pop(1)); {_program(PACKAGE, module)}"
    # With -I, the worker's PYTHONPATH does not bring in the libraries that Airflow pins.
    return [python, "-I", "-c", code, upload_wheel(work, wheel_folder)]


def _program(package: str, module: str) -> str:
    return f"from {package}.runner.own_process import tune; tune(); from {package}.runner.{module} import main; main()"


def _require_engine(python: str) -> None:
    try:
        listing = subprocess.run(
            [python, "-I", "-c", _LIST_VERSIONS], stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=120
        )
        installed = json.loads(listing.stdout)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not Python 3.10 or later"
        raise InputError(
            f"The local engine's python {python!r} cannot be run: {reason}. "
            "Give Local(python=...) or --python the path of an environment's bin/python."
        ) from error
    for needed in map(Requirement, REQUIREMENTS):
        version = installed.get(needed.name)
        if version is None or version not in needed.specifier:
            found = f"{needed.name} {version}" if version else f"no {needed.name}"
            wanted = " ".join(f"'{each}'" for each in REQUIREMENTS)
            raise InputError(f"The local engine's python {python} has {found}. Run: {python} -m pip install {wanted}")
