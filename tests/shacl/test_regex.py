"""What patterns match is tested on the engines, in tests/proof. This is what is refused, and what is limited."""

import pytest

from airflow_provider_ontos_dq.compiler.regex.translate import RegexError, translate


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(a", "a group is not closed"),
        ("a)", "closes no group"),
        ("[a", "the pattern ends where"),
        ("[a-", "the pattern ends where"),
        ("a\\", "the pattern ends where"),
        ("[]", "a class is empty"),
        ("[z-a]", "a range must run"),
        ("*a", "repeats nothing"),
        ("a++", "repeats nothing"),
        ("a{2,1}", "must count upward"),
        ("a{100001}", "at most 100,000"),
        (r"\Qa\E", "has no meaning in this dialect"),
        (r"\p{Nope}", "no Unicode category or block"),
        (r"(a)\2", "refers to no group"),
        (r"\uD800", "is not a character"),
        ("(?<=a*)b", "bounded length"),
        ("(?>a)", "not supported"),
        ("(" * 60 + ")" * 60, "limit of 50"),
        ("a" * 20_001, "limit of 20,000"),
    ],
    ids=lambda text: text[:20],
)
def test_an_invalid_pattern_is_refused_with_the_reason(pattern, message):
    with pytest.raises(RegexError, match=message):
        translate(pattern)


def test_an_unknown_flag_is_refused():
    with pytest.raises(RegexError, match="'g' is not a flag"):
        translate("a", "gi")


@pytest.mark.parametrize("pattern", ["^.*$", "^(a|b)*$", "^(ab)+$", "^.{0,255}$", r"^(\d{1,3}\.){3}\d+$", ""])
def test_most_patterns_take_text_of_any_length(pattern):
    assert translate(pattern).longest is None


def test_a_pattern_for_mail_addresses_takes_any_real_one():
    assert translate(r"^[^@]+@[a-z]+(\.[a-z]+)+$").longest > 1000
