"""A store in object storage, through fsspec."""

from __future__ import annotations

import inspect
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import fsspec

from ..errors import InputError, NotStored, ServiceError
from .base import Store, T


class ObjectStore(Store):
    """A store at a URL. Without ``filesystem``, fsspec picks one and takes credentials from the environment."""

    def __init__(self, root: str, filesystem: fsspec.AbstractFileSystem | None = None) -> None:
        if urlsplit(root).password or urlsplit(root).query:
            raise InputError("The store's URL holds credentials, which would reach logs. Put them in a connection.")
        super().__init__(root)
        try:
            self._files = filesystem or fsspec.core.url_to_fs(root)[0]
        except (ImportError, ValueError) as error:
            raise InputError(f"The store {root} cannot be opened: {error}") from error

    def read(self, path: str) -> bytes:
        with self._reaching(path) as location:
            return bytes(self._files.cat_file(location))

    def read_lines(self, path: str, read: Callable[[Iterable[bytes]], T]) -> T:
        def lines() -> Iterator[bytes]:
            with self._reaching(path) as location, self._files.open(location, "rb") as file:
                yield from io.BufferedReader(file, 1 << 23)  # fsspec's own ``readline`` is slow.

        return read(lines())

    def write(self, path: str, data: bytes) -> None:
        location = self.location(path)
        try:
            self._files.pipe_file(location, data)
        except Exception as error:
            raise ServiceError(f"{location} could not be written: {error}. Check the store and its access.") from error

    def create(self, path: str, data: bytes) -> bool:
        """Like `Store.create`. It takes one step only where the service and its library have conditional writes."""
        location = self.location(path)
        with suppress(NotStored):
            self.read(path)
            return False
        try:
            self._files.pipe_file(location, data, **self._only_if_absent())
        except Exception as error:  # Each library has its own error for a file that exists.
            with suppress(NotStored):
                return self.read(path) == data
            raise ServiceError(f"{location} could not be written: {error}. Check the store and its access.") from error
        return self.read(path) == data

    def _only_if_absent(self) -> dict[str, str]:
        pipe = getattr(self._files, "_pipe_file", self._files.pipe_file)
        return {"mode": "create"} if "mode" in inspect.signature(pipe).parameters else {}

    def names(self, folder: str) -> list[str]:
        with suppress(NotStored), self._reaching(folder) as location:
            entries = self._files.ls(location, detail=False)
            names = {entry.rstrip("/").rpartition("/")[2] for entry in entries if not _is_marker(entry, location)}
            return sorted(name for name in names if not name.startswith("."))
        return []

    def delete(self, path: str) -> None:
        with suppress(NotStored), self._reaching(path) as location:
            self._files.rm_file(location)

    def delete_folder(self, folder: str) -> None:
        with suppress(NotStored), self._reaching(folder) as location:
            for file in self._files.find(location):  # Not ``rm``, which reads brackets in a name as a pattern.
                self._files.rm_file(file)

    def exists(self) -> bool:
        with suppress(NotStored), self._reaching(None) as location:
            self._files.ls(location, detail=False)
            return True
        return False

    @contextmanager
    def _reaching(self, path: str | None) -> Iterator[str]:
        location = self.root if path is None else self.location(path)
        self._files.invalidate_cache()  # Other processes write here too, and fsspec remembers listings.
        try:
            yield location
        except Exception as error:  # A cloud's own library raises its own errors, such as for a lost connection.
            if isinstance(error, FileNotFoundError) and not _is_unknown_bucket(error):
                raise NotStored(f"There is no file {location}.") from error
            raise ServiceError(f"{location} could not be reached: {error}. Check the store and its access.") from error


def _is_unknown_bucket(error: FileNotFoundError) -> bool:
    """Return True if S3 knows no such bucket. A misspelt store must not look like an empty one."""
    answer = getattr(error.__cause__, "response", None)
    return isinstance(answer, dict) and answer.get("Error", {}).get("Code") == "NoSuchBucket"


def _is_marker(entry: str, folder: str) -> bool:
    """Return True if an entry is the folder's own placeholder, which some services list among its files."""
    return entry.strip("/") == folder.partition("://")[2].strip("/")
