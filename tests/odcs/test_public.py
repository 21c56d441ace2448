"""The specification's own examples, where a copy lies beside the checkout."""

from pathlib import Path

import pytest
import yaml

from airflow_provider_ontos_dq.compiler.dqx_files import checks_files
from airflow_provider_ontos_dq.compiler.request import CompileRequest
from airflow_provider_ontos_dq.errors import InputError
from airflow_provider_ontos_dq.reporting.text import problems
from airflow_provider_ontos_dq.workflow.compile import compile_request

EXAMPLES = sorted((Path(__file__).parents[3] / "shared/public/odcs").glob("*.yaml"))


@pytest.mark.skipif(not EXAMPLES, reason="the public ODCS examples are not beside the checkout")
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_each_example_loads_or_is_refused_for_having_no_table(path):
    request = CompileRequest(contract_files=[str(path)])
    if not yaml.safe_load(path.read_text()).get("schema"):
        with pytest.raises(InputError, match="describes no table"):
            compile_request(request)
        return
    plan = compile_request(request)
    assert len(checks_files(plan)) == len(plan.tables) > 0
    assert [reason for reason in problems(plan) if not reason.startswith("Nothing compiled")] == []
    assert [entry.reason for entry in plan.unchecked if entry.constraint == "odcs:key"] == []
