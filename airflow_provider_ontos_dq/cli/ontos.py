"""The commands that keep shape files and Ontos's models in step, and that copy a contract's semantic assignments."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from ..model.codec import dump_document
from ..reporting.text import table
from .sources import Commands, add_command

if TYPE_CHECKING:
    from ..ontos.client import OntosClient


def register(commands: Commands) -> None:
    shapes = commands.add_parser("shapes", help="push shape files to Ontos, list its models, or pull them")
    actions = shapes.add_subparsers(title="commands", metavar="COMMAND", required=True)

    push = add_command(actions, "push", "validate shape files, and create or replace their models in Ontos", _push)
    push.add_argument("paths", nargs="+", metavar="PATH", help="a file, or a folder of them")
    push.add_argument("--dry-run", action="store_true", help="validate and compare, but change nothing")
    push.add_argument("--allow-mistakes", action="store_true", help="push ill-formed shapes and unknown terms too")

    listing = add_command(actions, "list", "list the models and collections that shapes are read from", _list)
    listing.add_argument("--format", choices=("text", "json"), default="text", help="(default: text)")

    pull = add_command(actions, "pull", "write the uploaded models of Ontos to a folder", _pull)
    pull.add_argument("names", nargs="*", metavar="MODEL", help="(default: all that are enabled)")
    pull.add_argument("--out", metavar="DIR", type=Path, default=Path(), help="(default: the current folder)")
    pull.add_argument("--force", action="store_true", help="replace files that differ from their model")

    summary = "copy the semantic assignments of a contract in Ontos to its new version"
    copy = add_command(commands, "copy-assignments", summary, _copy)
    copy.add_argument("contract", metavar="CONTRACT", help="the new version, as NAME@VERSION or its id")
    copy.add_argument("--from", dest="source", metavar="CONTRACT", help="(default: the version it was cloned from)")
    copy.add_argument("--dry-run", action="store_true", help="list the assignments, but change nothing")

    for parser in (push, listing, pull, copy):
        parser.add_argument("--ontos", metavar="URL", required=True, help="the login comes from the environment")


def _client(options: argparse.Namespace) -> OntosClient:
    from ..ontos.client import client_from_environment

    return client_from_environment(options.ontos)


def _print(rows: list[tuple[str, ...]]) -> None:
    print("\n".join(table(rows, indent="")))


def _push(options: argparse.Namespace) -> int:
    from ..ontos.shape_files import push_shapes

    with _client(options) as client:
        pushed = push_shapes(client, options.paths, allow_mistakes=options.allow_mistakes, dry_run=options.dry_run)
    prefix = "would be " if options.dry_run else ""
    _print([(prefix + each.action.value, each.model, f"from {each.file}") for each in pushed])
    return 0


def _list(options: argparse.Namespace) -> int:
    from ..ontos.shapes import edited_collections, uploaded_models

    fields = ("name", "kind", "enabled", "updated_at", "id")
    with _client(options) as client:
        rows = [(m["name"], "model", m["enabled"], m.get("updated_at"), m["id"]) for m in uploaded_models(client)]
        rows += [(each["label"], "collection", True, None, each["iri"]) for each in edited_collections(client)]
    rows.sort(key=lambda row: (row[1] != "model", row[0]))
    if options.format == "json":
        print(dump_document({"sources": [dict(zip(fields, row, strict=True)) for row in rows]}, indent=1))
    else:
        lines = [(name, kind, "yes" if on else "no", (at or "")[:19], key) for name, kind, on, at, key in rows]
        _print([("NAME", "KIND", "ENABLED", "UPDATED", "ID"), *lines])
    return 0


def _pull(options: argparse.Namespace) -> int:
    from ..ontos.shape_files import pull_shapes

    with _client(options) as client:
        files = pull_shapes(client, options.out, options.names, force=options.force)
    lines: list[tuple[str, ...]] = [("written" if new else "unchanged", str(file)) for file, new in files.items()]
    _print(lines or [("Ontos has no enabled model.",)])
    return 0


def _copy(options: argparse.Namespace) -> int:
    from ..ontos.copying import Copied, copy_assignments

    with _client(options) as client:
        copied = copy_assignments(client, options.contract, options.source, dry_run=options.dry_run)
    words = {
        Copied.ADDED: "would be added" if options.dry_run else "added",
        Copied.PRESENT: "already there",
        Copied.SKIPPED: "not in this version",
    }
    _print([(words[each.outcome], each.place or "(the contract)", each.iri) for each in copied])
    return 0
