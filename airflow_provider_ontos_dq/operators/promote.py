"""The operator that changes a contract's status in Ontos after a run that passed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from ..tasks.base import no_retry_on_bad_input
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
