"""Converts users' shape files to a form that Ontos reads completely.

Ontos validates an upload by its extension, and then loads it by its first characters. It refuses JSON-LD, and drops
the last statement of Turtle whose last line does not look finished.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rdflib.term import BNode, Identifier

from ..compiler.documents import Document, read_document
from ..compiler.shacl.read.syntax import Triple, parse_triples, syntax_of
from ..errors import InputError

_TURTLE = (".ttl", ".n3")
_XML = (".rdf", ".xml", ".owl", ".rdfs", ".skos")
EXTENSIONS = (*_TURTLE, *_XML, ".nt", ".jsonld", ".json")

# Ontos would rename these, and the next push would not find its model. Nor are they safe as names of files.
_BAD_NAME = re.compile(r'[<>:"|?*~/\\\x00-\x1f\x7f]|\.\.|^[. ]|[. ]$|^(con|prn|aux|nul|com[1-9]|lpt[1-9])(\.|$)', re.I)
_LONGEST_NAME = 200
_XML_DECLARATION = re.compile(r"\s*<\?xml\s[^>]*\?>")


@dataclass(frozen=True)
class ModelFile:
    source: Document
    name: str
    """The model's name: the file's, with ``.ttl`` or ``.rdf`` added where its own extension would mislead Ontos."""
    text: str

    @property
    def replaces(self) -> set[str]:
        """Return the names that the file's model may have, whatever syntax the file had before."""
        return {Path(self.source.name).name + extension for extension in ("", ".ttl", ".rdf")}


def is_plain_name(name: str) -> bool:
    return 0 < len(name) <= _LONGEST_NAME and not _BAD_NAME.search(name)


def read_model_files(paths: Sequence[str]) -> list[ModelFile]:
    """Read the shape files at these paths. A folder stands for the RDF files directly in it."""
    if not paths or not all(paths):
        raise InputError("A path to the shapes is missing or empty. Name a file or a folder.")
    found = {file.resolve(): file for path in paths for file in _files(Path(path))}
    models = [model_file(read_document(file)) for file in found.values()]
    owners: dict[str, ModelFile] = {}
    for model in models:
        for name in model.replaces:
            if (first := owners.setdefault(name, model)) is not model:
                raise InputError(
                    f"{first.source.name} and {model.source.name} would replace each other in Ontos, "
                    "which knows a model by its file name alone. Rename one."
                )
    return models


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.iterdir() if file.suffix.lower() in EXTENSIONS and file.name[0] != ".")
    if not files:
        raise InputError(f"The folder {path} holds no file ending in {', '.join(EXTENSIONS)}. Check the path.")
    return files


def model_file(source: Document) -> ModelFile:
    triples = parse_triples(source)
    syntax, _ = syntax_of(source.text)
    if syntax == "xml":
        extensions: tuple[str, ...] = _XML
        text = _whole_xml(source.text)
    else:
        extensions = _TURTLE
        text = _whole_turtle(source.text if syntax == "turtle" else _as_turtle(source, triples))
    name = Path(source.name).name
    name += "" if name.lower().endswith(extensions) else extensions[0]
    if not is_plain_name(name):
        raise InputError(
            f"Ontos would not keep the name of {source.name}. Rename the file, with at most {_LONGEST_NAME} "
            "letters, digits, dashes, underscores and single dots."
        )
    return ModelFile(source, name, text)


def _whole_xml(text: str) -> str:
    """Return the XML with a UTF-8 declaration. Without one, Ontos would load it as Turtle."""
    declared = _XML_DECLARATION.match(text)
    if declared and text.startswith("<") and not re.search(r"encoding\s*=\s*.(?!utf-8)", declared[0], re.I):
        return text
    return '<?xml version="1.0" encoding="UTF-8"?>' + (text[declared.end() :] if declared else f"\n{text}")


def _whole_turtle(text: str) -> str:
    text = re.sub(r"\r(?!\n)", "\n", text)
    if text.lstrip().startswith("["):  # It would be loaded as JSON-LD.
        text = f"# Turtle.\n{text}"
    last = text.strip().rpartition("\n")[2].strip()
    return text if last.endswith(".") or last.startswith("#") else f"{text.rstrip()}\n# End.\n"


def _as_turtle(source: Document, triples: Sequence[Triple]) -> str:
    """Return Turtle with one statement a line. rdflib's writer would respell numbers and relabel blank nodes."""
    labels: dict[Identifier, str] = {}

    def written(term: Identifier) -> str:
        return labels.setdefault(term, f"_:b{len(labels)}") if isinstance(term, BNode) else term.n3()

    try:
        return "".join(f"{' '.join(map(written, triple))} .\n" for triple in triples)
    except Exception as error:  # rdflib raises a bare Exception for an IRI that Turtle cannot spell.
        raise InputError(f"{source.name} cannot be sent as Turtle: {error}") from error
