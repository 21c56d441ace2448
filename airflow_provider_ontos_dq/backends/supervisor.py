"""A detached process that runs one command, ends it on request or timeout, and records how it ended.

Everything passes through files in the job's folder, never through a process id, which can be reused or belong to
a zombie. The supervisor holds a lock for as long as it lives, and the kernel drops it however it dies.
"""

from __future__ import annotations

import ctypes
import fcntl
import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..model.codec import dump_document
from ..state.files import write_atomically
from ..store.layout import JOB_EXIT, JOB_LOG

_LOCK = ".lock"
_STOP = ".stop"
_PR_SET_PDEATHSIG = 1


def launch(folder: Path, command: Sequence[str], timeout: float) -> None:
    """Start the command, unless one was ever started in this folder."""
    with (folder / _LOCK).open("a+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            log = (folder / JOB_LOG).open("x")
        except (BlockingIOError, FileExistsError):
            return
        with log:
            subprocess.run(
                [sys.executable, "-m", __name__, str(folder), str(timeout), *command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
                check=False,  # The log says why, and there will be no outcome.
            )


def is_alive(folder: Path) -> bool:
    try:
        with (folder / _LOCK).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def ask_to_stop(folder: Path) -> None:
    with suppress(FileNotFoundError):
        (folder / _STOP).touch()


def _supervise(folder: Path, timeout: float, command: Sequence[str]) -> None:
    started, deadline = time.time(), time.monotonic() + timeout
    child = subprocess.Popen(command, start_new_session=True, preexec_fn=lambda: _never_outlive_supervisor(timeout))
    stopped = None
    while child.poll() is None:
        if (folder / _STOP).exists() or time.monotonic() > deadline:
            stopped = "cancelled" if (folder / _STOP).exists() else "timeout"
            os.killpg(child.pid, signal.SIGKILL)  # Not yet reaped, so the id is still the child's.
            child.wait()
        time.sleep(0.02)
    outcome = {"started": started, "code": child.returncode, "stopped": stopped}
    write_atomically(folder / JOB_EXIT, dump_document(outcome).encode())


def _never_outlive_supervisor(timeout: float) -> None:
    """Make the kernel end this process when the supervisor dies or, outside Linux, soon after the timeout."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(math.ceil(timeout) + 60)


# The fork leaves the starting task's process tree, which Airflow kills when the task ends.
if __name__ == "__main__" and os.fork() == 0:
    _supervise(Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3:])
