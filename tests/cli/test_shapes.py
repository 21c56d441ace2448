import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from rdflib import Graph, URIRef
from rdflib.compare import isomorphic

from airflow_provider_ontos_dq.cli import main
from airflow_provider_ontos_dq.ontos.shape_files import push_shapes
from airflow_provider_ontos_dq.ontos.shapes import shape_documents
from airflow_provider_ontos_dq.ontos.transport import OntosTransport
from tests.doubles.ontos.fixtures import client, ontos  # noqa: F401

PREFIXES = "@prefix sh: <http://www.w3.org/ns/shacl#> .\n@prefix ex: <https://example.com/> .\n"
TARGET = URIRef("http://www.w3.org/ns/shacl#targetClass")
UPLOAD, READ_BACK, DELETE = "POST .*/upload", "GET .*/content", "DELETE /api/semantic-models"


def shapes(constraint="sh:minCount 1", target="Customer"):
    return (
        f"{PREFIXES}ex:S a sh:NodeShape ; sh:targetClass ex:{target} ; sh:property [ sh:path ex:p ; {constraint} ] .\n"
    )


OLD, NEW = shapes(target="Old"), shapes(target="New")


class Site:
    def __init__(self, double, capsys):
        self.ontos, self._capsys = double, capsys

    def __call__(self, command, *arguments):
        return main(["shapes", command, "--ontos", self.ontos.url, *arguments]), *self._capsys.readouterr()

    def push(self, text, name="s.ttl", *arguments):
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return self("push", name, *arguments)

    @property
    def models(self):
        return [(model["name"], text) for model, text in self.ontos.knowledge.models.values() if model["enabled"]]

    @property
    def targets(self):
        """What Ontos itself has understood."""
        return sorted(iri.rpartition("/")[2] for iri in self.ontos.knowledge.graph().objects(None, TARGET))


@pytest.fixture
def site(ontos, capsys, tmp_path, monkeypatch):  # noqa: F811
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("ONTOS_TOKEN", ontos.token)
    monkeypatch.setattr(OntosTransport, "pause", lambda *_: None)
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=lambda _: None))
    return Site(ontos, capsys)


class TestPush:
    def test_a_model_is_created_left_alone_and_replaced(self, site):
        site.ontos.add_model("<urn:a> <urn:b> <urn:c> .", "other.ttl")
        assert site.push(OLD)[:2] == (0, "created  s.ttl  from s.ttl\n")
        assert site.push(OLD)[1].startswith("unchanged")
        assert site.ontos.count(f"{UPLOAD}|{DELETE}") == 1
        assert site.push(NEW)[1].startswith("updated")
        assert site.models == [("other.ttl", "<urn:a> <urn:b> <urn:c> ."), ("s.ttl", NEW)]
        assert site.targets == ["New"]

    def test_a_dry_run_changes_nothing(self, site):
        site.push(OLD)
        assert site.push(NEW, "s.ttl", "--dry-run")[1].startswith("would be updated")
        assert site.models == [("s.ttl", OLD)]

    def test_a_disabled_model_is_put_back_in_force(self, site):
        site.ontos.add_model(NEW, "s.ttl", enabled=False)
        site.push(NEW)
        assert (site.models, len(site.ontos.knowledge.models)) == ([("s.ttl", NEW)], 1)

    @pytest.mark.parametrize(
        ("text", "words"),
        [
            (PREFIXES + "ex:S sh:targetClass", "z.ttl, line 3: not valid Turtle"),
            (PREFIXES, "z.ttl holds no Turtle statements"),
            (b"# caf\xe9", "z.ttl, line 1: the text is not UTF-8"),
            (shapes("sh:mincount 1"), "Unknown term sh:mincount; did you mean sh:minCount?"),
            (shapes('sh:minCount "one"'), 'sh:minCount "one": Ill-formed shape'),
            (shapes('sh:pattern "(a"'), 'sh:pattern "(a": Ill-formed shape'),
            (shapes("sh:node ex:Gone"), "defined in none of the given files"),
        ],
    )
    def test_one_bad_file_stops_all(self, site, text, words):
        Path("a.ttl").write_text("<urn:a> <urn:b> <urn:c> .")
        site.push(text, "z.ttl", "--dry-run")
        code, out, err = site("push", ".")
        assert (code, out, site.models) == (2, "", [])
        assert words in err
        assert "z.ttl" in err

    def test_mistakes_can_be_let_through_and_what_cannot_run_is_named(self, site):
        code, _, err = site.push(shapes("sh:mincount 1"), "s.ttl", "--allow-mistakes")
        assert (code, "sh:mincount" in err, len(site.models)) == (0, True, 1)
        code, _, err = site.push(shapes('sh:sparql [ sh:select "SELECT $this { $this ?p ?o }" ]'))
        assert (code, "a variable as a predicate" in err) == (0, True)

    def test_other_models_supply_shapes_but_the_replaced_one_does_not(self, site):
        library = f"{PREFIXES}ex:Code sh:minLength 1 . ex:Bad sh:targetClass ex:X ; sh:typo 1 .\n"
        site.ontos.add_model(library, "library.ttl")
        assert site.push(shapes("sh:node ex:Code"))[0] == 0
        assert site.push(shapes("sh:node ex:Code"), "library.ttl")[0] == 2

    def test_an_unreadable_model_in_ontos_does_not_stop_a_push(self, site):
        site.ontos.add_model("not Turtle", "other.ttl", validate=False)
        code, _, err = site.push(NEW)
        assert (code, "other.ttl" in err, site.targets) == (0, True, ["New"])

    @pytest.mark.parametrize("name", ["a..b.ttl", "a~.ttl", "con.ttl", ".s.ttl", "a:b.ttl", "a" * 200 + ".ttl"])
    def test_a_name_that_ontos_would_change_is_refused(self, site, name):
        code, _, err = site.push(NEW, name)
        assert (code, "Rename the file" in err, site.models) == (2, True, [])

    def test_two_files_of_one_name_are_refused(self, site):
        Path("crm").mkdir()
        Path("crm/s.ttl").write_text(OLD)
        code, _, err = site.push(NEW, "s.ttl", "crm")
        assert (code, "would replace each other" in err, site.models) == (2, True, [])

    def test_it_stays_below_the_number_of_models_that_ontos_lists(self, site):
        for number in range(98):
            site.ontos.add_model("", f"{number}.ttl", enabled=False, validate=False)
        assert site.push(OLD)[0] == 0
        assert "would hold 100" in site.push(OLD, "t.ttl")[2]
        assert "would hold 100" in site.push(NEW)[2]


def written_as(syntax):
    return Graph().parse(data=shapes('sh:in ( "é\\n\\"" "x"@de 7 )')).serialize(format=syntax)


@pytest.mark.parametrize(
    ("name", "text", "model"),
    [
        ("s.jsonld", written_as("json-ld"), "s.jsonld.ttl"),
        ("s.nt", written_as("nt"), "s.nt.ttl"),
        ("s.owl", written_as("turtle"), "s.owl.ttl"),
        ("s.owl", written_as("xml"), "s.owl"),
        ("s.ttl", written_as("xml"), "s.ttl.rdf"),
        ("s.rdf", "<!-- No declaration -->" + written_as("xml").partition("\n")[2], "s.rdf"),
        ("s.rdf", written_as("xml").replace("utf-8", "UTF-16").encode("utf-16"), "s.rdf"),
        ("s.ttl", written_as("turtle").encode("utf-8-sig"), "s.ttl"),
        ("s.ttl", written_as("turtle").strip() + " # a remark", "s.ttl"),
        ("s.ttl", "[] .\n" + written_as("turtle"), "s.ttl"),
    ],
    ids=range(10),
)
def test_every_syntax_arrives_whole_and_comes_back(site, client, name, text, model):  # noqa: F811
    assert site.push(text, name)[0] == 0
    assert ([name for name, _ in site.models], site.targets) == ([model], ["Customer"])
    (document,) = shape_documents(client)
    read = Graph().parse(data=document.text, format="turtle" if model.endswith(".ttl") else "xml")
    assert isomorphic(read, Graph().parse(data=written_as("turtle")))

    assert site("pull")[1] == f"unchanged  {name}\n"
    site("pull", "--out", "copy")
    assert [site("push", path)[1].split()[0] for path in (name, "copy")] == ["unchanged"] * 2


def test_a_file_that_changes_its_syntax_still_replaces_its_model(site):
    site.push(written_as("xml"), "s.owl")
    site.push(NEW, "s.owl")
    assert site.models == [("s.owl.ttl", NEW)]


class TestFailures:
    @pytest.mark.parametrize("applied", [False, True])
    @pytest.mark.parametrize("status", [500, None])
    @pytest.mark.parametrize("step", [UPLOAD, READ_BACK, DELETE])
    @pytest.mark.parametrize("then", [OLD, NEW], ids=["reverted", "repeated"])
    def test_a_failed_step_leaves_a_model_and_the_next_push_only_one(self, site, step, status, applied, then):
        site.push(OLD)

        def spoil():
            site.ontos.fail(step, status, times=None, applied=applied)

        site.ontos.before(UPLOAD, spoil) if step == READ_BACK else spoil()
        code, _, err = site.push(NEW)
        if (step, applied) == (UPLOAD, True):
            assert (code, site.models) == (0, [("s.ttl", NEW)])
        else:
            assert (code, "is unfinished" in err) == (2, True)
            assert site.models
        site.ontos.heal()
        assert site.push(then)[0] == 0
        assert site.models == [("s.ttl", then)]

    def test_an_upload_that_reads_back_differently_is_removed(self, site):
        site.push(OLD)
        garbled = {"content": "something else"}
        site.ontos.before(UPLOAD, lambda: site.ontos.fail(READ_BACK, 200, body=garbled))
        code, _, err = site.push(NEW)
        assert (code, "the upload was removed" in err, site.models) == (2, True, [("s.ttl", OLD)])

    @pytest.mark.parametrize("step", [UPLOAD, DELETE])
    def test_overlapping_pushes_never_leave_none(self, site, client, tmp_path, step):  # noqa: F811
        site.push(OLD)
        (tmp_path / "s.ttl").write_text(shapes(target="Rival"))
        site.ontos.before(step, lambda: push_shapes(client, [str(tmp_path / "s.ttl")]))
        assert site.push(NEW)[0] == 0
        assert site.targets == (["New", "Rival"] if step == UPLOAD else ["Rival"])
        site.push(NEW)
        assert site.models == [("s.ttl", NEW)]

    def test_a_reader_is_told_which_right_it_lacks(self, site):
        site.ontos.use_role("reader")
        assert "Read/Write on the feature 'semantic-models'" in site.push(NEW)[2]


class TestListAndPull:
    def test_the_list_has_models_and_collections_but_no_built_ins(self, site):
        key = site.ontos.add_model(OLD, "old.ttl", enabled=False)
        site.ontos.add_collection("Sales", NEW)
        sources = json.loads(site("list", "--format", "json")[1])["sources"]
        assert [(each["name"], each["kind"], each["enabled"]) for each in sources] == [
            ("old.ttl", "model", False),
            ("Sales", "collection", True),
        ]
        row = site("list")[1].splitlines()[1].split()
        assert (row[:3], row[-1]) == (["old.ttl", "model", "no"], key)

    def test_a_disabled_model_is_pulled_only_by_name(self, site):
        site.ontos.add_model(OLD, "old.ttl", enabled=False)
        site.ontos.add_model(NEW, "new.ttl")
        assert site("pull")[1] == "written  new.ttl\n"
        site("pull", "old.ttl")
        assert Path("old.ttl").read_text() == OLD
        assert "no uploaded model 'gone.ttl'" in site("pull", "gone.ttl")[2]

    def test_a_local_edit_is_replaced_only_by_force(self, site):
        site.push(OLD)
        Path("s.ttl").write_text(NEW)
        assert (site("pull")[0], Path("s.ttl").read_text()) == (2, NEW)
        assert (site("pull", "--force")[0], Path("s.ttl").read_text()) == (0, OLD)

    @pytest.mark.parametrize("name", ["../out.ttl", "{outside}/out.ttl", "a\\..\\out.ttl", "..", ".bashrc", "S.ttl"])
    def test_no_name_leads_out_of_the_folder_or_onto_another_model(self, site, tmp_path, name):
        site.ontos.add_model(NEW, "s.ttl")
        site.ontos.add_model(OLD, name.format(outside=tmp_path), validate=False)
        assert site("pull", "--force")[0] == 2
        assert list(tmp_path.rglob("*")) == [tmp_path / "work"]

    def test_a_symbolic_link_is_not_followed(self, site, tmp_path):
        site.ontos.add_model(NEW, "s.ttl")
        (tmp_path / "outside").write_text("mine")
        Path("s.ttl").symlink_to(tmp_path / "outside")
        site("pull", "--force")
        assert ((tmp_path / "outside").read_text(), Path("s.ttl").read_text()) == ("mine", NEW)
