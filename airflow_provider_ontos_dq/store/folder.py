"""A store in a folder that every worker can reach."""

from __future__ import annotations

import shutil
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from ..errors import NotStored
from ..state.files import write_atomically, write_in_place
from .base import Store, T


class FolderStore(Store):
    def __init__(self, root: str | Path) -> None:
        super().__init__(str(Path(root).expanduser().absolute()))

    def read(self, path: str) -> bytes:
        with self._open(path) as file:
            return file.read()

    def read_lines(self, path: str, read: Callable[[Iterable[bytes]], T]) -> T:
        with self._open(path) as file:
            return read(file)

    def _open(self, path: str) -> BinaryIO:
        try:
            return Path(self.location(path)).open("rb")
        except (FileNotFoundError, NotADirectoryError) as error:
            raise NotStored(f"There is no file {self.location(path)}.") from error

    def write_chunks(self, path: str, chunks: Iterable[bytes]) -> None:
        write_atomically(Path(self.location(path)), chunks)

    def write(self, path: str, data: bytes) -> None:
        write_atomically(Path(self.location(path)), data)

    def create(self, path: str, data: bytes) -> bool:
        target = Path(self.location(path))
        draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
        write_in_place(draft, data)
        try:
            try:
                target.hardlink_to(draft)
            except OSError:  # The file exists, or the file system has no links, as many mounted buckets do not.
                with target.open("xb") as file:
                    file.write(data)
        except FileExistsError:
            return False
        finally:
            draft.unlink()
        return True

    def names(self, folder: str) -> list[str]:
        try:
            return sorted(entry.name for entry in Path(self.location(folder)).iterdir() if entry.name[0] != ".")
        except (FileNotFoundError, NotADirectoryError):
            return []

    def delete(self, path: str) -> None:
        Path(self.location(path)).unlink(missing_ok=True)

    def delete_folder(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.location(folder))

    def exists(self) -> bool:
        return Path(self.root).is_dir()
