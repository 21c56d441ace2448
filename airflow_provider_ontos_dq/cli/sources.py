"""The arguments that several commands share, above all the shapes and contracts to compile."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from ..compiler.request import AxiomSeverity, CompileRequest, IriMatch
from ..errors import InputError
from ..model.plan import Plan

if TYPE_CHECKING:
    from ..ontos.client import OntosClient

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

STORE_HELP = "a folder, a URL, or a volume, whose Databricks login comes from the environment"


class _Once(argparse.Action):
    """Refuse a flag that is given twice with different values.

    By default argparse keeps the last, so ``--schema a --schema b`` would leave ``a`` unchecked.
    """

    def __call__(
        self, parser: argparse.ArgumentParser, options: argparse.Namespace, value: Any, flag: str | None = None
    ) -> None:
        given = vars(options).setdefault("given", {})
        if given.setdefault(self.dest, value) != value:
            raise argparse.ArgumentError(self, "is given twice, and takes one value")
        setattr(options, self.dest, value)


def add_command(
    commands: Commands, name: str, summary: str, run: Callable[[argparse.Namespace], int]
) -> argparse.ArgumentParser:
    """Add a subcommand and return its parser. ``run`` carries it out and returns the exit code."""
    parser = commands.add_parser(
        name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False
    )
    parser.set_defaults(run=run)
    parser.register("action", None, _Once)
    return parser


def add_repeated(group: argparse._ActionsContainer, flag: str, metavar: str, summary: str) -> None:
    group.add_argument(flag, action="append", default=[], metavar=metavar, help=f"{summary} (repeatable)")


def pairs(values: Sequence[str], flag: str) -> dict[str, str]:
    """Parse the ``NAME=VALUE`` values of a repeatable flag into a dictionary."""
    found: dict[str, str] = {}
    for value in values:
        name, _, setting = value.partition("=")
        if not name or not setting:
            raise InputError(f"{flag} {value}: write it as NAME=VALUE, such as {flag} customers=...")
        if found.setdefault(name, setting) != setting:
            raise InputError(f"{flag} is given twice for {name}. Keep one.")
    return found


def add_sources(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("sources")
    add_repeated(group, "--shapes", "FILE", "SHACL shapes or an OWL ontology, in Turtle, RDF/XML, JSON-LD or N-Triples")
    add_repeated(group, "--contract", "FILE", "an ODCS contract")
    group.add_argument(
        "--ontos", metavar="URL", help="read shapes and contracts from Ontos; the login comes from the environment"
    )
    add_repeated(group, "--ontos-contract", "ID_OR_NAME", "a contract in Ontos")
    add_repeated(group, "--class", "IRI", "every table assigned to this class or concept")
    group.add_argument("--schema", metavar="NAME", help="only this schema, as SCHEMA or CONTRACT/SCHEMA")
    group.add_argument("--environment", metavar="NAME", help="picks each contract's server")
    group = parser.add_argument_group("compiling")
    add_repeated(group, "--table-name", "SCHEMA=TABLE", "a table name in place of the contract's")
    add_repeated(group, "--column-name", "SCHEMA.PROPERTY=COLUMN", "a column name in place of the contract's")
    group.add_argument("--language", default="en", help="the preferred language of messages and labels (default: en)")
    group.add_argument(
        "--iri-match",
        choices=[choice.value for choice in IriMatch],
        default="iri",
        help="what a column holds where sh:in or sh:hasValue names an IRI (default: iri)",
    )
    group.add_argument(
        "--axioms",
        choices=[choice.value for choice in AxiomSeverity],
        default="warning",
        help="the severity of the checks that follow from RDFS and OWL (default: warning)",
    )
    group.add_argument("--allow-unreached", action="store_true", help="accept a contract that no shape reaches")
    group.add_argument("--allow-partial", action="store_true", help="accept a required property with no column")
    group.add_argument(
        "--no-attach-property-shapes",
        action="store_true",
        help="do not apply a property shape that has no target to the columns assigned to its path",
    )
    group.add_argument("--no-extra-columns", action="store_true", help="fail on columns that the contract lacks")


def sources_given(options: argparse.Namespace) -> list[str]:
    """Return the flags of `add_sources` that are not at their defaults."""
    parser = argparse.ArgumentParser()
    add_sources(parser)
    defaults = vars(parser.parse_args([]))
    return [f"--{name.replace('_', '-')}" for name, default in defaults.items() if getattr(options, name) != default]


def compile_sources(options: argparse.Namespace, tables_with_paths: Collection[str] = ()) -> Plan:
    from ..workflow.compile import compile_request

    before = None
    if store := getattr(options, "store", None):
        from ..workflow.last_plans import had_shapes
        from .stores import store_from_environment

        before = had_shapes(partial(store_from_environment, store), options.environment)
    return compile_request(request_of(options, tables_with_paths), ontos_client(options), before)


def request_of(options: argparse.Namespace, tables_with_paths: Collection[str] = ()) -> CompileRequest:
    return CompileRequest(
        contracts=options.ontos_contract,
        classes=getattr(options, "class"),
        contract_files=options.contract,
        shape_files=options.shapes,
        schema=options.schema,
        environment=options.environment,
        table_names=pairs(options.table_name, "--table-name"),
        column_names=pairs(options.column_name, "--column-name"),
        tables_with_paths=tables_with_paths,
        language=options.language,
        iri_match=options.iri_match,
        allow_unreached=options.allow_unreached,
        allow_partial=options.allow_partial,
        attach_property_shapes=not options.no_attach_property_shapes,
        allow_extra_columns=not options.no_extra_columns,
        axioms=options.axioms,
    )


def ontos_client(options: argparse.Namespace) -> OntosClient | None:
    if not options.ontos:
        return None
    from ..ontos.client import client_from_environment

    return client_from_environment(options.ontos)
