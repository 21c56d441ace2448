"""A store on a Unity Catalog volume, through the Files API."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import quote

from ..errors import InputError, NotStored
from ..workspace import Refused, Workspace
from .base import Store, T


def is_volume(root: str) -> bool:
    return root.removeprefix("dbfs:").startswith("/Volumes/")


class VolumeStore(Store):
    def __init__(self, root: str, workspace: Workspace) -> None:
        super().__init__(root.removeprefix("dbfs:"))
        parts = self.root.split("/")[2:]
        if not is_volume(root) or len(parts) < 3 or {"", ".", ".."} & set(parts):
            raise InputError(f"The store {root!r} is not of the form /Volumes/CATALOG/SCHEMA/VOLUME[/FOLDER].")
        self._workspace = workspace

    def read(self, path: str) -> bytes:
        with self._file(path) as endpoint:
            return self._workspace.call("GET", endpoint).content

    def read_lines(self, path: str, read: Callable[[Iterable[bytes]], T]) -> T:
        with self._file(path) as endpoint:
            return self._workspace.download(endpoint, read)

    @contextmanager
    def _file(self, path: str) -> Iterator[str]:
        try:
            yield self._endpoint("files", path)
        except Refused as error:
            if error.status != 404:
                raise
            raise NotStored(f"There is no file {self.location(path)}.") from error

    def write(self, path: str, data: bytes) -> None:
        self._upload(path, data, "true")

    def create(self, path: str, data: bytes) -> bool:
        try:
            self._upload(path, data, "false")
        except Refused:  # The API does not say with which status it refuses a file that exists.
            with suppress(NotStored):
                return self.read(path) == data  # It may be ours: a request whose answer was lost is sent again.
            raise
        return True

    def _upload(self, path: str, data: bytes, overwrite: str) -> None:
        endpoint = self._endpoint("files", path)
        try:
            self._workspace.call("PUT", endpoint, query={"overwrite": overwrite}, body=data)
        except Refused as error:
            if error.status != 404:
                raise
            # The API does not promise that an upload makes its folders.
            self._make_folder(self.location(path).rpartition("/")[0])
            self._workspace.call("PUT", endpoint, query={"overwrite": overwrite}, body=data)

    def names(self, folder: str) -> list[str]:
        return sorted(entry["name"] for entry in self._entries(folder) if not entry["name"].startswith("."))

    def delete(self, path: str) -> None:
        self._delete("files", path)

    def delete_folder(self, folder: str) -> None:
        for entry in self._entries(folder):  # The API removes only an empty folder.
            (self.delete_folder if entry.get("is_directory") else self.delete)(f"{folder}/{entry['name']}")
        self._delete("directories", folder)

    def exists(self) -> bool:
        try:
            self._workspace.call("GET", f"2.0/fs/directories{quote(self.root)}")
        except Refused as error:
            if error.status != 404:
                raise
            return False
        return True

    def _entries(self, folder: str) -> list[dict[str, Any]]:
        try:
            return list(self._workspace.pages(self._endpoint("directories", folder), {}, "contents"))
        except Refused as error:
            if error.status != 404:
                raise
            return []

    def _delete(self, kind: str, path: str) -> None:
        try:
            self._workspace.call("DELETE", self._endpoint(kind, path))
        except Refused as error:
            if error.status != 404:
                raise

    def _make_folder(self, location: str) -> None:
        try:
            self._workspace.call("PUT", f"2.0/fs/directories{quote(location)}")
        except Refused as error:
            if error.status != 404:
                raise
            volume = ".".join(self.root.split("/")[2:5])
            raise InputError(f"There is no volume {volume}. Create it, or correct the store. {error}") from error

    def _endpoint(self, kind: str, path: str) -> str:
        return f"2.0/fs/{kind}{quote(self.location(path))}"
