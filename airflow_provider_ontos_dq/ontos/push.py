"""Uploads shape files as models to Ontos, which has no call that replaces a model.

A push uploads, reads the upload back, and then deletes only the models that it saw before it uploaded. Nobody saw the
last upload before making their own, so one model always survives, however pushes fail or overlap. A push that finds
two uploads once more and deletes both.
"""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from ..compiler.shacl.read.reader import read_ontology
from ..errors import InputError, ServiceError
from ..model.codec import StrEnum
from ..model.wording import counted, first_lines, printable
from .client import OntosClient, Row
from .errors import OutcomeUnknown
from .model_files import ModelFile, read_model_files
from .shapes import LISTED_MODELS, shape_documents, uploaded_models

log = logging.getLogger(__name__)

_MOST_LINES = 50


class Action(StrEnum):
    CREATED = "created"
    UPDATED = "updated"
    UNCHANGED = "unchanged"


@dataclass(frozen=True)
class Pushed:
    file: str
    model: str
    action: Action


def push_shapes(
    client: OntosClient, paths: Sequence[str], *, allow_mistakes: bool = False, dry_run: bool = False
) -> list[Pushed]:
    """Make each file the one enabled model of its name. Nothing is written unless all files are accepted."""
    files = read_model_files(paths)
    _validate(client, files, allow_mistakes)
    listed = uploaded_models(client)
    old = [[model for model in listed if model["name"] in file.replaces] for file in files]
    actions = [_action(client, file, models) for file, models in zip(files, old, strict=True)]
    # Healing is always allowed, as it makes room.
    if any(action is not Action.UNCHANGED and len(models) < 2 for action, models in zip(actions, old, strict=True)):
        _require_room(client, len(listed) + actions.count(Action.CREATED) + (Action.UPDATED in actions))
    for file, models, action in zip(files, old, actions, strict=True):
        if action is not Action.UNCHANGED and not dry_run:
            _replace(client, file, models)
    return [Pushed(file.source.name, file.name, action) for file, action in zip(files, actions, strict=True)]


def _validate(client: OntosClient, files: Sequence[ModelFile], allow_mistakes: bool) -> None:
    """Validate the files together with the other models, which may define shapes that they refer to."""
    sources = [file.source for file in files]
    try:
        others = shape_documents(client, without={name for file in files for name in file.replaces})
        ontology = read_ontology([*sources, *others])
    except InputError as error:
        ontology = read_ontology(sources)
        log.warning("The files are validated without the other models in Ontos. %s", error)
    found = {
        (is_mistake, printable(f"{shape.origin}: {shape.name}, {term.strip()}: {problem}"))
        for shape in ontology.shapes
        if not shape.deactivated and any(source.name in shape.origins for source in sources)
        for term, problem, is_mistake in (
            ("sh:path", shape.problem, shape.is_mistake),
            *(
                (f"{parameter.name} {printable(parameter.text, 80)}", parameter.problem, parameter.is_mistake)
                for parameter in shape.parameters
            ),
        )
        if problem
    }
    mistakes, notes = ([line for is_mistake, line in sorted(found) if is_mistake is kind] for kind in (True, False))
    if notes:
        log.warning("Valid SHACL that is not checked on tables:\n%s", _listing(notes))
    if mistakes and not allow_mistakes:
        raise InputError(
            f"Nothing was pushed, as the shapes have {counted(len(mistakes), 'mistake')}:\n{_listing(mistakes)}\n"
            "Correct them. To push them as they are, give --allow-mistakes (in a DAG, allow_mistakes=True)."
        )
    if mistakes:
        log.warning("These mistakes are let through, and their constraints are not checked:\n%s", _listing(mistakes))


def _listing(lines: Sequence[str]) -> str:
    return "\n".join(first_lines(lines, _MOST_LINES))


def _action(client: OntosClient, file: ModelFile, models: Sequence[Row]) -> Action:
    if not models:
        return Action.CREATED
    current = len(models) == 1 and models[0]["enabled"] and _holds(client, models[0], file)
    return Action.UNCHANGED if current else Action.UPDATED


def _holds(client: OntosClient, model: Row, file: ModelFile) -> bool:
    return model["name"] == file.name and client.model_text(model["id"]) == file.text


def _require_room(client: OntosClient, needed: int) -> None:
    if needed >= LISTED_MODELS:
        raise InputError(
            f"Nothing was pushed: Ontos at {client.url} would hold {needed} uploaded models, and from "
            f"{LISTED_MODELS} on it lists no more, which stops every compile. Merge or delete models."
        )


def _replace(client: OntosClient, file: ModelFile, old: Sequence[Row]) -> None:
    log.info("Uploading %s", file.name)
    try:
        new = _upload(client, file, old)
        if not _holds(client, new, file):
            client.delete_model(new["id"])
            raise ServiceError(f"Ontos changed the name or the text of {file.name}, so the upload was removed.")
        for model in old:
            client.delete_model(model["id"])
    except ServiceError as error:
        raise type(error)(
            f"{error} The push of {file.source.name} is unfinished: until it is repeated, Ontos may hold "
            "the old model, the new one, or both.",
            error.status,
        ) from error


def _upload(client: OntosClient, file: ModelFile, old: Sequence[Row]) -> Row:
    """Upload a file and return its model. If the answer is lost, look for the model, as it may have arrived."""
    try:
        return client.upload_model(file.name, file.text)
    except OutcomeUnknown:
        known = {model["id"] for model in old}
        arrived = (model for model in uploaded_models(client) if model["id"] not in known)
        if found := next((model for model in arrived if _holds(client, model, file)), None):
            return found
        raise
