"""The interface of a store: a few operations on bytes, and saving and loading plans and reports."""

from __future__ import annotations

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TypeVar

from ..errors import InputError
from ..model.codec import FormatError
from ..model.plan import Plan
from ..model.report import Report
from .layout import dqx_file_path, plan_path, report_path

T = TypeVar("T")


class Store(ABC):
    """A place for plans, reports and history. Paths are relative to ``root`` and use ``/``."""

    def __init__(self, root: str) -> None:
        self.root = root.rstrip("/")

    @abstractmethod
    def read(self, path: str) -> bytes:
        """Return a file's content. Raises `NotStored` if there is no such file."""

    @abstractmethod
    def read_lines(self, path: str, read: Callable[[Iterable[bytes]], T]) -> T:
        """Return what ``read`` makes of a file's lines, without holding them all. It may be called again."""

    def write_chunks(self, path: str, chunks: Iterable[bytes]) -> None:
        """Like `write`, for a file that is made in parts."""
        buffer = io.BytesIO()  # Joining would hold the content twice.
        buffer.writelines(chunks)
        self.write(path, buffer.getvalue())

    @abstractmethod
    def write(self, path: str, data: bytes) -> None:
        """Replace a file in one step, and make its folders."""

    @abstractmethod
    def create(self, path: str, data: bytes) -> bool:
        """Write a file in one step unless it exists, and return True if this call wrote it."""

    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """Return the sorted names of the files and folders directly in a folder, or none if it does not exist."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """Remove a file, if it exists."""

    @abstractmethod
    def delete_folder(self, folder: str) -> None:
        """Remove a folder with all that is in it, hidden files too, if it exists."""

    @abstractmethod
    def exists(self) -> bool:
        """Return True if the store's own folder is there. In object storage, that takes a file in it."""

    def location(self, path: str) -> str:
        if any(part in ("", ".", "..") for part in path.split("/")):
            raise InputError(f"{path!r} is not a path inside the store {self.root}. Check the plan id or run name.")
        return f"{self.root}/{path}"

    def save_plan(self, plan: Plan) -> None:
        from ..compiler.dqx_files import checks_files

        for name, text in checks_files(plan).items():
            self.write(dqx_file_path(plan.id, name), text.encode())
        self.write(plan_path(plan.id), plan.to_json().encode())

    def load_plan(self, plan_id: str) -> Plan:
        path = plan_path(plan_id)
        try:
            plan = Plan.from_json(self.read(path))
        except FormatError as error:
            raise InputError(f"{self.location(path)}: {error}. Compile again.") from error
        if plan.id != plan_id:
            raise InputError(f"{self.location(path)} was changed after it was compiled. Compile again.")
        return plan

    def save_report(self, report: Report) -> None:
        self.write_chunks(report_path(report.run), report.chunks())

    def load_report(self, run: str) -> Report:
        path = report_path(run)
        try:
            report = self.read_lines(path, Report.from_lines)
        except FormatError as error:
            raise InputError(f"{self.location(path)}: {error}. Run the checks again.") from error
        if report.run != run:
            raise InputError(f"{self.location(path)} is the report of another run, {report.run}. Run the checks again.")
        return report
