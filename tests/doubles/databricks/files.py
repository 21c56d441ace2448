"""The Files API over a folder."""

import uuid

from .protocol import ApiError, invalid, is_true, page


class Files:
    page_size = 1000
    upload_makes_folders = True
    """The API's reference is silent on this. Databricks's own command line relies on it, and tests it on volumes."""

    def __init__(self, root):
        self._root = root

    def local(self, path):
        parts = path.strip("/").split("/")
        if parts[0] != "Volumes" or len(parts) < 4 or {"", ".", ".."} & set(parts):
            raise invalid(f"Invalid path: {path}")
        return self._root.joinpath(*parts)

    def _in_volume(self, path):
        local, parts = self.local(path), path.strip("/").split("/")
        if not self._root.joinpath(*parts[:4]).is_dir():
            raise ApiError(404, "NOT_FOUND", f"Volume '{'.'.join(parts[1:4])}' does not exist.")
        return local

    def file(self, method, path, arguments, body):
        file = self._in_volume(path)
        if method == "PUT":
            return self._upload(file, arguments, body)
        if not file.is_file():
            raise ApiError(404, "NOT_FOUND", "The file being accessed is not found.")
        return file.unlink() if method == "DELETE" else file.read_bytes()

    def _upload(self, file, arguments, body):
        if self.upload_makes_folders:
            file.parent.mkdir(parents=True, exist_ok=True)
        if not file.parent.is_dir():
            raise ApiError(404, "NOT_FOUND", "The parent directory is not found.")
        draft = self._root / uuid.uuid4().hex
        draft.write_bytes(body)
        try:
            if is_true(arguments.get("overwrite", True)):
                draft.replace(file)
            else:
                file.hardlink_to(draft)
        except FileExistsError:
            raise ApiError(409, "ALREADY_EXISTS", "The file being created already exists.") from None
        finally:
            draft.unlink(missing_ok=True)

    def directory(self, method, path, arguments):
        folder = self._in_volume(path)
        if method == "PUT":
            return folder.mkdir(parents=True, exist_ok=True)
        if not folder.is_dir():
            raise ApiError(404, "NOT_FOUND", "The directory being accessed is not found.")
        if method == "DELETE":
            if any(folder.iterdir()):
                raise invalid("The directory is not empty.")
            return folder.rmdir()
        entries = [
            {"name": entry.name, "path": f"{path.rstrip('/')}/{entry.name}", "is_directory": entry.is_dir()}
            for entry in sorted(folder.iterdir())
        ]
        return page("contents", entries, arguments, self.page_size)
