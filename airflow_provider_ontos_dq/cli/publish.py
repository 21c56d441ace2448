"""The ``publish`` command, which sends a stored run to DataHub, Ontos or both."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from ..datahub.options import COMPATIBILITIES, PHYSICAL_LINKS, DataHubOptions
from ..errors import InputError, OntosDqError
from ..judging.rechecks import rechecked_in
from ..model.plan import Plan
from ..model.report import Report
from .sources import STORE_HELP, Commands, add_command

if TYPE_CHECKING:
    from ..model.decision import Decision
    from ..store.base import Store


def register(commands: Commands) -> None:
    summary = "publish a stored run to DataHub, Ontos or both; exits 0 once it is published, whatever its verdict"
    parser = add_command(commands, "publish", summary, _publish)
    parser.add_argument("--store", required=True, help=STORE_HELP)
    parser.add_argument("--run", dest="name", metavar="RUN", required=True, help="the run, as `check --store` names it")
    parser.add_argument("--link", metavar="URL", help="where people can see the run, such as a CI job")

    group = parser.add_argument_group("Ontos")
    group.add_argument("--ontos", metavar="URL", help="the app; the login comes from the environment")
    group.add_argument("--score-environment", metavar="NAME", help="the one environment that writes a contract's score")

    group, default = parser.add_argument_group("DataHub"), DataHubOptions()
    group.add_argument("--datahub", metavar="URL", help="the metadata service; the token is DATAHUB_GMS_TOKEN")
    group.add_argument(
        "--env", help="DataHub's environment (default: the one that the run's environment names, or else PROD)"
    )
    group.add_argument("--name-template", default=default.name_template, help="of datasets (default: %(default)s)")
    group.add_argument("--results-only", action="store_true", help="write nothing that an odcs ingestion owns")
    group.add_argument("--tag-prefix", default="", help="put before every tag")
    group.add_argument("--no-contract-metadata", action="store_true", help="copy no contract-level tags or owners")
    group.add_argument("--schema-compatibility", type=str.upper, choices=COMPATIBILITIES, help="(default: as checked)")
    group.add_argument(
        "--physical-link",
        choices=PHYSICAL_LINKS,
        default=default.physical_link,
        help="when to write logicalParent on the checked table (default: %(default)s)",
    )
    group.add_argument("--physical-env", metavar="ENV", help="the checked table's environment, if it is not --env")
    group.add_argument("--platform-instance", metavar="NAME", help="the checked table's platform instance")


def _publish(options: argparse.Namespace) -> int:
    from .stores import store_from_environment

    publishers = []
    if options.datahub is not None:
        publishers.append(_to_datahub)
    if options.ontos is not None:
        publishers.append(_to_ontos)
    if not publishers:
        raise InputError("Say where to publish: --datahub URL, --ontos URL, or both.")
    store = store_from_environment(options.store)
    report = store.load_report(options.name)
    plan = store.load_plan(report.plan)
    failures = []
    for publisher in publishers:
        try:
            print("\n".join(publisher(options, store, plan, report)))
        except OntosDqError as error:  # An outage of one catalog does not stop the other.
            print(f"ontos-dq: {error}", file=sys.stderr)
            failures.append(error)
    return 2 if failures else 0


def _links(options: argparse.Namespace) -> dict[str, str]:
    return {"Run": options.link} if options.link else {}


def _decisions(store: Store, report: Report) -> list[Decision]:
    from ..decisions.ledger import Ledger

    return Ledger(store).decisions(report.run)


def _to_datahub(options: argparse.Namespace, store: Store, plan: Plan, report: Report) -> list[str]:
    from ..datahub.client import client_from_environment
    from ..datahub.publish import publish_to_datahub

    settings = DataHubOptions(
        env=options.env,
        name_template=options.name_template,
        results_only=options.results_only,
        tag_prefix=options.tag_prefix,
        copy_contract_metadata=not options.no_contract_metadata,
        schema_compatibility=options.schema_compatibility,
        physical_link=options.physical_link,
        physical_env=options.physical_env,
        platform_instance=options.platform_instance,
    )
    client, decisions = client_from_environment(options.datahub), _decisions(store, report)
    links, rechecked = _links(options), rechecked_in(decisions)
    published = publish_to_datahub(
        client, plan, report, links=links, options=settings, rechecked=rechecked, decisions=decisions
    )
    return [f"DataHub: {each.results} results on {each.dataset}" for each in published]


def _to_ontos(options: argparse.Namespace, store: Store, plan: Plan, report: Report) -> list[str]:
    from ..ontos.client import client_from_environment
    from ..ontos.publishing.publish import publish_to_ontos

    client, environment = client_from_environment(options.ontos), options.score_environment
    links, rechecked = _links(options), rechecked_in(_decisions(store, report))
    published = publish_to_ontos(
        client, store, plan, report, links=links, score_environment=environment, rechecked=rechecked
    )
    return [f"Ontos: {each.name} shows {each.verdict}" for each in published]
