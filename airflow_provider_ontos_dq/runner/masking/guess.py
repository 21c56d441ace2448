"""Guesses which columns hold personal data or secrets, from their names, their values and their tags."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from ...sql.types import SqlType
from .names import entity, snake, unprefixed

_WORDS = (
    "ssn|sin|nino|nin|dob|age|sex|race|tel|cell|fax|zip|pin|cvv|cvc|pan|bic|swift|ip|ipv4|ipv6|mac|imei|pwd|pass|token|"
    "hash|salt|wage|wages|pay|bonus|login|addr|lat|lon|lng|geo|gps|icd|icd9|icd10|mrn|bmi|blood|health|medical|vin|"
    "cookie|born|mail|mobile|plate|otp|fname|lname|dni|cpf|bsn|nhs|tin|msisdn|jwt|bearer|dsn"
)
_PARTS = (
    "e_?mail|phone|address|street|post(al)?_?code|zip_?code|birth|passport|password|passwd|passphrase|secret|"
    "credential|iban|bank_?account$|^card$|"
    "salary|income|compensation|gender|ethnic|religio|nationality|citizenship|marital|disabilit|diagnos|disease|"
    "medication|allerg|pregnan|sexual|politic|biometric|fingerprint|latitude|longitude|surname|nickname|"
    "social_?security|(driver|driving)s?_?licen[cs]e|(credit|debit)_?card|credit_?score|acctbal|"
    "authori[sz]ation(_?(header|code))?$|auth_?(header|code)|^auth$|conn(ection)?_?(str|string|ur[il])$|"
    "(jdbc|odbc|database|db)_?ur[il]$|"
    "(api|access|private|auth|session|encryption)_?(key|token)|(national|tax|device|session)_?id|"
    "(card|cc|account|acct|routing|licen[cs]e|insurance)_?(number|num|no)(_|$)|"
    "(first|last|middle|given|family|full|maiden|display|user|sur|fore)_?name"
)
_PEOPLE = (
    "person|customer|cust|client|user|employee|emp|staff|patient|member|student|contact|owner|manager|author|assignee|"
    "agent|driver|passenger|guest|buyer|seller|sender|recipient|holder|doctor|physician|teacher|applicant|rep|clerk|"
    "spouse|reviewer|approver|payer|payee|beneficiary|subscriber|receiver|cardholder"
)
_NAMED = re.compile(rf"(^|_)({_WORDS})[0-9]?(_|$)|{_PARTS}|(^|_)({_PEOPLE}|(billing|shipping)(_[a-z]+)?)_?name")
_NAMES_A_PERSON = re.compile(rf"(^|_)({_PEOPLE}|([a-z]+ed|sold|paid|made|sent|written|taken)_by)$")
_HELD = (
    "(e_?mail_?)?address|addr|e?_?mail|(tele)?phone(_?number)?|mobile|tel|cell|fax|login|password|token|cookie|ip|geo|"
    "pay|bonus|pass|(credit|debit)_?card"
)
_FACTS = (
    "type|kind|status|count|flag|at|day|date|time|ts|timestamp|verified|enabled|valid|opt_?(in|out)|consent|promotion|"
    "sent|opens|clicks|attempts|method|period|frequency|rate|check|country"
)
_ABOUT_ONE = re.compile(
    rf"(^|_)(is|has|num|n)_({_HELD})$|(^|_)({_HELD}|pan)(_[a-z]+ed)?_?({_FACTS})(_?(id|code))?$"
    r"|health_check|^((n|num|total)_)?births$|(address|(credit|debit)_?card)_?(id|key|sk)$|(row|record|content|file|commit)_hash$|^hash_(key|diff)$"
)
"""A fact about such a value, which does not give it away: ``email_verified``, ``last_login_at`` or ``address_id``."""
_THINGS = re.compile(
    r"(product|part|item|category|region|nation|country|city|state|currency|airline|airport|store|brand|department"
    r"|type|reason|method|model|rate|territory|province|measure|location|plan|campaign|channel|status|tag)$"
)
"""Tables in which a bare ``name`` is known not to be a person's."""

_OCTET = r"(25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])"
_VALUES = {
    "email addresses": r"[\w.+-]@[\w-]+\.\w",
    "social security numbers": r"\b[0-9]{3}-[0-9]{2}-[0-9]{4}\b",
    "bank accounts": r"^[A-Z]{2}[0-9]{2}( ?[A-Z0-9]{4}){3,7}( ?[A-Z0-9]{1,3})?$",
    "phone numbers": r"^\+[0-9][0-9 ()./-]{7,18}$|^(1[ .-])?\(?[0-9]{3}\)?[ .-][0-9]{3}[ .-][0-9]{4}$",
    "IP addresses": rf"^({_OCTET}\.){{3}}{_OCTET}$|^(?i:([0-9a-f]{{1,4}}:){{5,7}}[0-9a-f]{{1,4}})$",
    "secrets": r"^eyJ[\w-]{8,}\.|^(sk|pk|ghp|xox[a-z])[_-][\w-]{12}|^AKIA[A-Z0-9]{16}|^\$2[aby]\$|://[^/\s]+:[^/\s]+@",
    "credentials": r"\bBearer [\w.~+/-]{8}|^Basic [A-Za-z0-9+/]{14,}={0,2}$|;(?i:pwd|accountkey)=\S",
    "passwords or keys": r"""(?i:password|passwd|secret|api_?key|access_?token)["']? ?(=|->|:) ?\S|PRIVATE KEY-----""",
}
_ANY_VALUE = re.compile("|".join(_VALUES.values()))
_CARD = re.compile(r"[2-6]([ -]?[0-9]){12,18}")
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
"""It is none of the `_VALUES`, which is far quicker to tell this way."""
_TAG = re.compile(
    r"^class_|(^|_)(pii|spii|phi|pci|gdpr|hipaa|sensitive|confidential|restricted|secret|private|personal)(_|$)"
)
_DENIED = re.compile(r"(^|_)(no|non|not)_|_(false|no|none|public|0)$")


def is_sensitive_tag(tag: str) -> bool:
    """Return True for a column's tag such as ``PII``, ``sensitivity=restricted`` or Unity Catalog's ``class.name``."""
    name = snake(tag)
    return bool(_TAG.search(name)) and not _DENIED.search(name)


def by_name(table: str, path: Sequence[str], is_text: bool, is_key: bool = False) -> str:
    """Return why a column's name marks it as sensitive, or an empty string. A struct's name marks its fields.

    Text in a column such as ``customer`` is taken for a person's name, unless it is known to be a key.
    """
    owner = path[-2] if len(path) > 1 else table
    is_persons_name = unprefixed(path[-1]) == "name" and not _THINGS.search(entity(owner))
    if any(_NAMED.search(_ABOUT_ONE.sub("", snake(name))) for name in path) or (
        is_text and (is_persons_name or (not is_key and _NAMES_A_PERSON.search(snake(path[-1]))))
    ):
        return "its name suggests personal data or a secret"
    return ""


def field_paths(sqltype: SqlType) -> Iterator[tuple[str, ...]]:
    """Yield the path of each field in a type, at any depth."""
    for inner in filter(None, (sqltype.element, *(sqltype.entry or ()))):
        yield from field_paths(inner)
    for name, inner in sqltype.fields:
        yield (name,)
        yield from ((name, *rest) for rest in field_paths(inner))


def by_values(values: Iterable[str]) -> str:
    """Return why some values mark their column as sensitive, or an empty string."""
    distinct = set(values)
    if any(map(_ANY_VALUE.search, itertools.filterfalse(_PLAIN_NUMBER.fullmatch, distinct))):
        kinds = (kind for kind, regex in _VALUES.items() if any(map(re.compile(regex).search, distinct)))
        return f"it seems to hold {next(kinds)}"
    # One long number in ten has a card's check digit by chance.
    if distinct and sum(map(_has_check_digit, filter(_CARD.fullmatch, distinct))) > 0.6 * len(distinct):
        return "it seems to hold card numbers"
    return ""


def _has_check_digit(text: str) -> bool:
    digits = [int(char) for char in reversed(text) if char.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
