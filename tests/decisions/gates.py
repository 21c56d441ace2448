"""Reports that are written by hand, and a gate that decides on them."""

import time
import uuid
from dataclasses import replace

from airflow_provider_ontos_dq.decisions.ledger import Ledger
from airflow_provider_ontos_dq.model.decision import Gate, GateSettings
from airflow_provider_ontos_dq.model.report import CheckResult, Report, TableResult, now
from airflow_provider_ontos_dq.model.spec import Partitioning
from airflow_provider_ontos_dq.model.verdicts import Status, Verdict
from airflow_provider_ontos_dq.workflow.deciding import decide_and_record, partitions_to_recheck
from tests.backends import sample

PLAN = replace(sample.PLAN, tables=(sample.CUSTOMERS, replace(sample.CUSTOMERS, schema="orders", table="orders")))


def result(partition, bad=0, schema="orders", **fields):
    table = PLAN.table("sales", schema)
    check = CheckResult.of(table.checks[0], Status.FAILED if bad else Status.PASSED, bad)
    found = {"rows": 10, "verdict": check.verdict, "checks": (check,), "version": 7} | fields
    return TableResult(contract="sales", schema=schema, table=table.table, partition=partition, **found)


def broken(partition, schema="orders"):
    return result(partition, schema=schema, rows=None, verdict=Verdict.BROKEN, reason="It cannot be read.")


def report(*results):
    """Return a report that started after all that came before, and before all that follows."""
    time.sleep(0.001)
    started = now()
    time.sleep(0.001)
    partitions = tuple(dict.fromkeys(each.partition for each in results if each.partition))
    return Report(PLAN.id, uuid.uuid4().hex, results, (), partitions, None, started)


class OneGate:
    def __init__(self, store, dag_id="daily", **settings):
        self.store, self.ledger = store, Ledger(store)
        self.gate, self.settings = Gate(dag_id, "gate"), GateSettings(**settings)

    def decide(self, dag_run, *results, rechecked=()):
        """Decide on a report, or on a new one with these results."""
        found = results[0] if isinstance(results[0], Report) else report(*results)
        return decide_and_record(self.store, PLAN, found, self.settings, self.gate, dag_run, rechecked)

    def to_recheck(self, dag_run, *own, **partitioning):
        return partitions_to_recheck(self.store, self.gate, dag_run, PLAN, own, Partitioning(**partitioning))

    def held(self):
        return self.ledger.held([self.gate.dag_id])

    def states(self):
        return {each.label: each.state for each in self.held()}

    def release(self, label, dismiss=False):
        return self.ledger.release([e for e in self.held() if e.label == label], "ann", "known", dismiss=dismiss)
