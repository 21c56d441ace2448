"""``ontos-dq``: the same steps as the operators, without a scheduler.

Results go to standard output, progress and messages to standard error. Each command imports what it needs when it runs.
"""

from __future__ import annotations

import argparse
import io
import logging
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

from .. import __version__
from ..errors import OntosDqError
from ..runner import own_process
from . import check, diff, doctor, examples, held, history, init, ontos, plans, publish, rows

BAD_INPUT = 2


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ontos-dq", description="Check tables against SHACL shapes and ODCS contracts.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (init, check, examples, rows, doctor, held, history, plans, diff, publish, ontos):
        module.register(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command that the arguments name, and return its exit code."""
    if arguments is None:  # The process is the command's own.
        own_process.tune()
    if isinstance(sys.stdout, io.TextIOWrapper):  # The output is YAML, JSON or users' text, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    with ignore_closed_pipes():
        return _run_command(build_parser().parse_args(arguments))


def _run_command(options: argparse.Namespace) -> int:
    """Run a command with its log on standard error. Print any error, and return `BAD_INPUT` for it."""
    log, handler = logging.getLogger("airflow_provider_ontos_dq"), logging.StreamHandler(sys.stderr)
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        return int(options.run(options))
    except (OntosDqError, OSError) as error:
        print(f"ontos-dq: {error}", file=sys.stderr)
    except Exception:  # Python would exit with 1, which means bad data here.
        traceback.print_exc()
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
    return BAD_INPUT


class _PipeWriter:
    """A text stream that discards its output once the pipe is closed."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with self._discard_if_closed():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._discard_if_closed():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextmanager
    def _discard_if_closed(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            # Python flushes the stream again when it exits, and would change the exit code if that failed.
            null = os.open(os.devnull, os.O_WRONLY)
            os.dup2(null, self._stream.fileno())
            os.close(null)


@contextmanager
def ignore_closed_pipes() -> Iterator[None]:
    """Discard standard output and standard error once their reader has gone.

    The command is not interrupted, so it still writes its files and exits with the code of its verdict.
    """
    # A stream is None if it was already closed when Python started.
    stdout, stderr = (_PipeWriter(stream) if stream else None for stream in (sys.stdout, sys.stderr))
    with redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            yield
        finally:
            if stdout:
                with suppress(OSError):  # Python reports any other failure when it flushes again at exit.
                    stdout.flush()
