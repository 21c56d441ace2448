"""The operators that change what Ontos holds: a contract's status after a run that passed, and its shapes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from ..tasks.base import SettingsOperator, no_retry_on_bad_input, resolve_paths
from ..tasks.upstream import ReportOperator

if TYPE_CHECKING:
    from ..compat import Context


class OntosPromoteOperator(ReportOperator):
    """Change the status of contracts in Ontos, if the run passed on the current version of each.

    It reads the verdict itself, so a contract that failed is not promoted even after a gate with ``fail_on="never"``.

    :param run: The output of the task that waited for the job. (templated)
    :param plan: The output of the compile task, so that a report of an earlier plan is refused. (templated)
    :param ontos_conn_id: The connection to Ontos. (templated)
    :param status: The status to set: ``proposed``, ``under_review``, ``approved`` or ``active``. (templated)
    :param via: Statuses to pass through on the way. By default no intermediate status is set. (templated)
    :param contracts: Ids or names, to promote only some of the checked contracts. (templated)
    :param allow_warned: Count the verdict ``warned`` as passing.
    :param allow_waived: Count a failure that an override waives as a warning. By default it prevents the promotion.
    :param allow_filtered: Accept a run that left rows out, by ``where`` or by a version in ``changed_since``.
    """

    template_fields: Sequence[str] = (*ReportOperator.template_fields, "ontos_conn_id", "status", "via", "contracts")

    def __init__(
        self,
        *,
        ontos_conn_id: str = "ontos_default",
        status: str = "active",
        via: Sequence[str] = (),
        contracts: Sequence[str] = (),
        allow_warned: bool = True,
        allow_waived: bool = False,
        allow_filtered: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.ontos_conn_id = ontos_conn_id
        self.status = status
        self.via = via
        self.contracts = contracts
        self.allow_warned = allow_warned
        self.allow_waived = allow_waived
        self.allow_filtered = allow_filtered

    def execute(self, context: Context) -> list[dict[str, str]]:
        from ..hooks.ontos import OntosHook
        from ..ontos.publishing.promotion import promote

        with no_retry_on_bad_input():
            loaded = self._load_successful_run(context)
            promotions = promote(
                OntosHook(self.ontos_conn_id).get_conn(),
                loaded.plan,
                loaded.report,
                status=self.status,
                via=self.via,
                contracts=self.contracts,
                allow_warned=self.allow_warned,
                allow_waived=self.allow_waived,
                allow_filtered=self.allow_filtered,
            )
        for each in promotions:
            self.log.info("Contract %r %s was %s, and is %s.", each.name, each.version, each.previous, each.status)
        return [asdict(each) for each in promotions]


class OntosPushShapesOperator(SettingsOperator):
    """Validate shape files, and create or replace their models in Ontos. A retry finishes an interrupted push.

    It returns each model's name with ``created``, ``updated`` or ``unchanged``.

    :param shape_files: Files, or folders of them. A relative path is looked for beside the DAG's file first.
        (templated)
    :param ontos_conn_id: The connection to Ontos. (templated)
    :param allow_mistakes: Push ill-formed shapes and unknown terms too.
    :param validate_only: Validate and compare, but change nothing.
    """

    template_fields: Sequence[str] = ("shape_files", "ontos_conn_id")

    def __init__(
        self,
        *,
        shape_files: Sequence[str | os.PathLike[str]],
        ontos_conn_id: str = "ontos_default",
        allow_mistakes: bool = False,
        validate_only: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.shape_files = shape_files
        self.ontos_conn_id = ontos_conn_id
        self.allow_mistakes = allow_mistakes
        self.validate_only = validate_only

    def execute(self, context: Context) -> dict[str, str]:
        from ..hooks.ontos import OntosHook
        from ..ontos.shape_files import push_shapes

        with no_retry_on_bad_input():
            self._convert_arguments()
            client, paths = OntosHook(self.ontos_conn_id).get_conn(), resolve_paths(self, self.shape_files)
            pushed = push_shapes(client, paths, allow_mistakes=self.allow_mistakes, dry_run=self.validate_only)
        for each in pushed:
            self.log.info("%s %s %s.", each.model, "would be" if self.validate_only else "is", each.action)
        return {each.model: each.action.value for each in pushed}
