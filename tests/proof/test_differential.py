import pytest

from tests.proof.differential import compare, compare_linked


@pytest.mark.usefixtures("skipping")
@pytest.mark.parametrize("seed", range(3))
def test_the_same_rows_fail_as_in_pyshacl(seed, sail, tmp_path):
    disagreements, outcomes = compare(seed, sail, tmp_path)
    assert not disagreements, "\n\n".join(disagreements)
    assert outcomes["some"] >= 30
    assert outcomes["none"] >= 5


def test_the_same_rows_fail_through_keys_and_in_queries(sail, tmp_path):
    disagreements, outcomes, unchecked = compare_linked(1, sail, tmp_path, count=60)
    assert not disagreements, "\n\n".join(disagreements)
    assert outcomes["some"] >= 30
    assert unchecked <= 15
