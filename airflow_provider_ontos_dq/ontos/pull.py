"""Downloads models from Ontos to files in one folder."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..compiler.documents import read_document
from ..errors import InputError
from ..state.files import write_atomically
from .client import OntosClient, Row
from .model_files import is_plain_name, model_file
from .shapes import LISTED_MODELS, uploaded_models

log = logging.getLogger(__name__)


def pull_shapes(
    client: OntosClient, folder: Path, names: Sequence[str] = (), *, force: bool = False
) -> dict[Path, bool]:
    """Write the named models, or all enabled ones. Return for each file whether it had to be written.

    Nothing is written if a name is no plain file name or, without ``force``, if a file would lose its content.
    """
    models = _chosen(client, names)
    texts = client.each(lambda model: client.model_text(model["id"]), models)
    files = {_file_of(folder, model["name"]): text for model, text in zip(models, texts, strict=True)}
    changed = {file: text for file, text in files.items() if not _holds(file, text)}
    if not force and (taken := [str(file) for file in changed if file.exists() or file.is_symlink()]):
        raise InputError(f"Nothing was written, as these differ from Ontos: {', '.join(taken)}. --force replaces them.")
    for file, text in changed.items():
        write_atomically(file, text.encode())  # This replaces a symbolic link, and does not follow it.
    return {file: file in changed for file in files}


def _chosen(client: OntosClient, names: Sequence[str]) -> list[Row]:
    listed = uploaded_models(client)
    if len(listed) >= LISTED_MODELS:
        log.warning("Ontos lists only %d models, so some may be missing.", LISTED_MODELS)
    if unknown := sorted(set(names) - {model["name"] for model in listed}):
        raise InputError(f"Ontos has no uploaded model {unknown[0]!r}. `ontos-dq shapes list` shows the names.")
    wanted = [model for model in listed if (model["name"] in names if names else model["enabled"])]
    chosen: dict[str, Row] = {}
    for model in sorted(wanted, key=lambda model: (model["enabled"], model["created_at"]), reverse=True):
        name = model["name"]
        if not is_plain_name(name):
            raise InputError(f"Nothing was written, as the model {name!r} has no plain file name. Pull others by name.")
        first = chosen.setdefault(name.casefold(), model)
        if first["name"] != name:
            raise InputError(f"{first['name']!r} and {name!r} are one file on some systems. Pull them apart, by name.")
        if first is not model:
            log.warning("Ontos has several models named %s. The newest is taken; a push leaves only one.", name)
    return sorted(chosen.values(), key=lambda model: model["name"])


def _file_of(folder: Path, name: str) -> Path:
    """Return the file for a model. If the push added an extension to its name, this is the original file."""
    original = folder / Path(name).stem
    with suppress(InputError):
        if name.endswith((".ttl", ".rdf")) and model_file(read_document(original)).name == name:
            return original
    return folder / name


def _holds(file: Path, text: str) -> bool:
    with suppress(InputError):
        document = read_document(file)
        return document.text == text or model_file(document).text == text
    return False
