import pytest

from tests.proof.differential import compare


@pytest.mark.parametrize("seed", range(4))
def test_the_same_rows_fail_as_in_pyshacl(seed, sail, tmp_path):
    disagreements, outcomes = compare(seed, sail, tmp_path)
    assert not disagreements, "\n\n".join(disagreements)
    assert outcomes["some"] >= 30
    assert outcomes["none"] >= 5
