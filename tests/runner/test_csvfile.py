import pytest

CONTRACT = """
    - name: t
      properties:
      - {name: zip, required: true, logicalTypeOptions: {pattern: '^0\\d{4}$'}}
      - {name: city, required: true, logicalTypeOptions: {minLength: 1}}
      - {name: price, logicalType: number, logicalTypeOptions: {maximum: 10}}
"""
CLEAN = 'zip,city,price\n07545,Köln,9.5\n7545,"",10.5\n01234,,\n01235,"a,;\n""b""",1\n'
EXPECTED = {"t.zip.pattern": 1, "t.city.required": 1, "t.city.minLength": 1, "t.price.maximum": 1}


def separated(separator):
    return CLEAN.replace(",", separator)


def check(checker, data):
    (checker.folder / "t.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    return checker.run(checker.plan(CONTRACT), {"t": checker.folder / "t.csv"}).results[0]


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        *map(separated, ";\t|"),
        "sep=;\n" + separated(";"),
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace("zip,city,price", ' ZIP , "City",Price'),
        "\n\n" + CLEAN.replace("9.5\n", "9.5\n\n,,\n  \n") + ",,\n\n",
        "Cities by zip,,\nexported today\n\n" + CLEAN,
    ],
    ids=range(13),
)
def test_every_way_of_saving_gives_the_same_result(checker, data):
    result = check(checker, data)
    assert (result.rows, {c.name: c.violations for c in result.checks if c.status != "passed"}) == (4, EXPECTED)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN.encode("cp1252"), "line 2: the encoding is not UTF-8"),
        (separated(";").replace(".5", ",5"), "column price writes numbers with decimal commas"),
        (CLEAN.replace("9.5", '"9,5"').replace("10.5", '"10,5"'), "decimal commas"),
        (CLEAN + "Total: 4\n", "has 1 cells, not 3"),
        (CLEAN + '01236,x,"1', "never closed"),
        (CLEAN.split("\n", 1)[1], "has no header"),
        ("", "has no header"),
        ("zip, city, price\n01234, Bonn, 1\n", "has a space after each ','"),
        ("zip,city,ZIP\n1,2,3\n", "two columns are named 'zip'"),
    ],
    ids=range(9),
)
def test_what_is_ambiguous_is_refused_by_its_cause(checker, data, cause):
    result = check(checker, data)
    assert result.verdict == "broken"
    assert cause in result.reason


def test_a_header_alone_is_an_empty_table(checker):
    result = check(checker, "zip,city,price")
    assert (result.rows, result.verdict) == (0, "failed")


def test_declared_types_are_judged_on_the_text(checker):
    result = check(checker, "zip,city,price\n01234,a,free\n")
    assert "Column price holds text that is no number." in [c.detail for c in result.checks]
