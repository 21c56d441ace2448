"""Models, collections, semantic links and the graph that holds them."""

import logging
import re
from functools import cache
from uuid import uuid4

from rdflib import RDF, RDFS, BNode, Dataset, Graph, Literal, Namespace, URIRef
from rdflib.plugins.sparql import prepareQuery

from .routing import WRITE, Refusal, Reply, invalid, now, route

FEATURE = "semantic-models"
ONTOS = Namespace("http://ontos.app/ontology#")
ASSIGNMENT = ONTOS.semanticAssignment
ENTITY_TYPES = {"data_domain", "data_product", "data_contract", "data_contract_schema", "data_contract_property"}
ENTITY_TYPES |= {"dataset", "asset", "uc_catalog", "uc_schema", "uc_table", "uc_column"}
FORBIDDEN = re.compile(r"\b(insert|delete|drop|clear|create|load|copy|move|add|update)\b", re.IGNORECASE)
BUILT_IN = {"id": "file-ontos-ontology", "name": "ontos-ontology", "format": "ttl", "enabled": True}


class AllGraphs(Dataset):
    default_context = Dataset.default_graph  # rdflib uses this name itself, and warns of it.


@cache
def prepared(sparql):
    return prepareQuery(sparql)


def term(iri):
    """Ontos puts spaces in IRIs, of which rdflib would warn."""
    logger = logging.getLogger("rdflib.term")
    logger.disabled = True
    try:
        return URIRef(iri)
    finally:
        logger.disabled = False


def skolemised(graph, context):
    result = Graph()
    for triple in graph:
        result.add(tuple(URIRef(f"urn:ontos:bnode:{context}:{n}") if isinstance(n, BNode) else n for n in triple))
    return result


def finished_lines(text):
    """Ontos takes Turtle whose last line does not look finished for cut off, and drops lines until one does."""
    lines = text.strip().split("\n")
    if not lines[-1].endswith(">"):
        while len(lines) > 1 and not re.search(r"^$|^#|[.\]]$", lines[-1].strip()):
            lines.pop()
    return "\n".join(lines)


def loaded(name, text):
    """An upload is validated by its extension, and then loaded by its first characters."""
    try:
        turtle = name.lower().endswith((".ttl", ".n3"))
        Graph().parse(data=finished_lines(text) if turtle else text, format="turtle" if turtle else "xml")
    except Exception as error:
        raise Refusal(400, f"Failed to parse ontology file. Error: {error}") from error
    start = text.strip()
    syntax = "json-ld" if start[:1] in "{[" else "xml" if start.startswith(("<?xml", "<rdf:RDF")) else "turtle"
    try:
        return Graph().parse(data=finished_lines(text) if syntax == "turtle" else text, format=syntax)
    except Exception as error:
        raise Refusal(500, f"Failed to upload semantic model: {error}") from error


class Knowledge:
    def __init__(self):
        self.models = {}
        self.model_graphs = {}
        self.collections = {}
        self.graphs = {}
        self.links = {}
        self.not_in_graph = set()
        """The keys of links that were written straight to the database, as demo data is, since the last rebuild."""
        self.previews_imports = False
        """Later versions: an import into a collection with content is only previewed, unless it is additive."""
        self.contract_names = {}
        """As of the last rebuild of the graph."""
        self.current_contract_names = dict

    def rebuild(self):
        self.contract_names = self.current_contract_names()
        self.not_in_graph = set()
        for iri, graph in self.graphs.items():
            self.graphs[iri] = skolemised(graph, iri)

    def graph(self):
        merged = Graph()
        disabled = {f"urn:semantic-model:{model['name']}" for model, _ in self.models.values() if not model["enabled"]}
        for iri in self.graphs.keys() - disabled:
            merged += self.graphs[iri]
        for entity_type, entity_id, iri in self.links.keys() - self.not_in_graph:
            merged.add((term(f"urn:ontos:{entity_type}:{entity_id}"), ASSIGNMENT, term(iri)))
        for contract_id, name in self.contract_names.items():
            contract = URIRef(f"urn:ontos:data_contract:{contract_id}")
            merged.add((contract, RDF.type, URIRef("urn:ontos:entity-type:data_contract")))
            merged.add((contract, RDFS.label, Literal(name)))
        return merged

    def dataset(self):
        """What a query sees: the graph, and the records of the collections, which have a named graph of their own."""
        dataset = AllGraphs(default_union=True)
        content, sources = dataset.graph(URIRef("urn:content")), dataset.graph(URIRef("urn:meta:sources"))
        content += self.graph()
        for iri, row in self.collections.items():
            sources.add((term(iri), RDF.type, ONTOS.KnowledgeCollection))
            sources.add((term(iri), RDFS.label, Literal(row["label"])))
            sources.add((term(iri), ONTOS.sourceType, Literal(row["source_type"])))
        return dataset

    def add_model(self, name, text, enabled=True, validate=True):
        turtle = name.endswith((".ttl", ".n3"))
        context, model_id = f"urn:semantic-model:{name}", str(uuid4())
        if validate:
            graph = self.model_graphs[model_id] = loaded(name, text)
            self.graphs[context] = self.graphs.get(context, Graph()) + graph
        model = {
            **dict.fromkeys(("name", "display_name", "original_filename"), name),
            **dict.fromkeys(("created_at", "updated_at"), now()),
            **dict.fromkeys(("created_by", "updated_by"), "caller"),
            "id": model_id,
            "format": "skos" if turtle else "rdfs",
            "serialization": "Turtle" if turtle else "RDF/XML",
            "content_type": "text/turtle" if turtle else "application/rdf+xml",
            "size_bytes": len(text.encode()),
            "enabled": enabled,
        }
        self.models[model["id"]] = (model, text)
        self.collections[context] = self.collection_row(context, name, None, "imported")
        self.rebuild()
        return model

    def collection_row(self, iri, label, description, source_type):
        custom = source_type == "custom"
        return {
            "iri": iri,
            "label": label,
            "description": description,
            "collection_type": "ontology",
            "scope_level": "enterprise" if custom else "external",
            "source_type": source_type,
            "source_url": None,
            "parent_collection_iri": None,
            "is_editable": custom,
            "status": "active",
            "created_at": now(),
            "created_by": "urn:user:caller",
            "concept_count": 0,
        }

    def add_collection(self, label, description=None):
        iri = "urn:ontology:" + re.sub(r"[^a-z0-9.-]+", "_", label.lower().replace(" ", "-")).strip("_")
        if iri in self.collections:
            raise Refusal(400, f"Collection already exists: {iri}")
        self.collections[iri], self.graphs[iri] = self.collection_row(iri, label, description, "custom"), Graph()
        return self.collections[iri]

    def import_text(self, iri, name, text):
        if not self.collection(iri, 400)["is_editable"]:
            raise Refusal(400, f"Collection is not editable: {iri}")
        lines = text.strip().split("\n")
        while name.endswith(".ttl") and len(lines) > 1 and not lines[-1].strip().endswith((".", "]", ">")):
            lines.pop()
        try:
            graph = Graph().parse(data="\n".join(lines), format="turtle" if name.endswith(".ttl") else "xml")
        except Exception as error:
            raise Refusal(400, f"Invalid turtle content: {error}") from error
        before = len(self.graphs[iri])
        self.graphs[iri] += graph
        return len(self.graphs[iri]) - before

    def add_link(self, entity_type, entity_id, iri):
        if entity_type not in ENTITY_TYPES:
            raise invalid("literal_error", "body", "entity_type")
        link = {"id": str(uuid4()), "entity_id": entity_id, "entity_type": entity_type, "iri": iri}
        return self.links.setdefault((entity_type, entity_id, iri), {**link, "label": re.split("[#/]", iri)[-1]})

    def model(self, model_id):
        if model_id not in self.models:
            raise Refusal(404, "Semantic model not found")
        return self.models[model_id]

    def collection(self, iri, status=404):
        if iri not in self.collections:
            raise Refusal(status, f"Collection not found: {iri}")
        return self.collections[iri]

    def concept(self, iri):
        """Any subject has a page, whatever its type. The UI titles it by the end of its IRI."""
        graph, node = self.graph(), term(iri)
        if (node, None, None) not in graph:
            raise Refusal(404, "Concept not found")
        return {"iri": iri, "title": re.split("[#/]", iri)[-1], "comment": str(graph.value(node, RDFS.comment))}

    def neighbours(self, iri):
        graph, node = self.graph(), term(iri)
        edges = [("outgoing", *edge) for edge in graph.predicate_objects(node)]
        edges += [("incoming", predicate, other) for other, predicate in graph.subject_predicates(node)]
        return [
            {
                "direction": direction,
                "predicate": str(predicate),
                "display": str(other),
                "displayType": "resource" if isinstance(other, URIRef) else "literal",
                "stepIri": str(other) if isinstance(other, URIRef) else None,
                "stepIsResource": isinstance(other, URIRef),
            }
            for direction, predicate, other in edges
        ]

    @route("GET", "/semantic-models", FEATURE)
    def list_models(self, request):
        filled = [iri for iri, row in self.collections.items() if row["is_editable"] and self.graphs[iri]]
        collections = [{"id": f"file-{iri}", "name": iri, "format": None, "enabled": True} for iri in filled]
        return {"semantic_models": [*[model for model, _ in self.models.values()][:100], BUILT_IN, *collections]}

    @route("GET", "/semantic-models/neighbors", FEATURE)
    def get_neighbours(self, request):
        return self.neighbours(request.query["iri"])[: int(request.query.get("limit", 200))]

    @route("GET", "/semantic-models/{model_id}/content", FEATURE)
    def content(self, request, model_id):
        model, text = self.model(model_id)
        return {"content": text, "format": model["format"], "name": model["name"]}

    @route("POST", "/semantic-models/upload", FEATURE, WRITE)
    def upload(self, request):
        return {"model": self.add_model(*request.file), "message": "Semantic model uploaded successfully"}

    @route("PATCH", "/semantic-models/{model_id}", FEATURE, WRITE)
    def patch_model(self, request, model_id):
        model, _ = self.model(model_id)
        model["enabled"] = request.json["enabled"]
        self.rebuild()
        return {"model": model, "message": "Semantic model updated successfully"}

    @route("DELETE", "/semantic-models/{model_id}", FEATURE, WRITE)
    def delete_model(self, request, model_id):
        model, _ = self.model(model_id)
        del self.models[model_id]
        namesakes = [key for key, (other, _) in self.models.items() if other["name"] == model["name"]]
        left = (self.model_graphs.get(key, Graph()) for key in namesakes)
        self.graphs[f"urn:semantic-model:{model['name']}"] = sum(left, Graph())
        self.rebuild()
        return Reply(204)

    @route("POST", "/semantic-models/refresh-graph", FEATURE, WRITE)
    def refresh(self, request):
        self.rebuild()
        return {"message": "Knowledge graph refreshed successfully"}

    @route("POST", "/semantic-models/query", FEATURE, WRITE)
    def query(self, request):
        sparql = request.json["sparql"]
        if word := FORBIDDEN.search(sparql):
            problem = f"Query contains forbidden keyword: {word[1].upper()}. Only read-only queries are allowed."
            raise Refusal(400, f"Invalid SPARQL query: {problem}")
        try:
            result = self.dataset().query(prepared(sparql))
            rows = [{str(name): row[name] for name in result.vars} for row in result]
        except Exception as error:
            raise Refusal(400, f"Query execution failed: {error}") from error
        return [{name: None if value is None else str(value) for name, value in row.items()} for row in rows[:1000]]

    @route("GET", "/knowledge/collections", FEATURE)
    def list_collections(self, request):
        return {"collections": list(self.collections.values())}

    @route("POST", "/knowledge/collections", FEATURE, WRITE)
    def create_collection(self, request):
        return self.add_collection(request.json["label"], request.json.get("description"))

    @route("GET", "/knowledge/collections/{iri*}/export", FEATURE)
    def export(self, request, iri):
        self.collection(iri)
        return Reply(200, self.graphs.get(iri, Graph()).serialize(format="turtle"), "text/turtle; charset=utf-8")

    @route("POST", "/knowledge/collections/{iri*}/import", FEATURE, WRITE)
    def import_file(self, request, iri):
        if not self.previews_imports:
            return {"success": True, "triples_imported": self.import_text(iri, *request.file)}
        if self.graphs.get(iri) and request.query.get("additive") != "true":
            return {"mode": "preview"}
        return {"success": True, "mode": "imported", "triples_imported": self.import_text(iri, *request.file)}

    @route("GET", "/knowledge/collections/{iri*}", FEATURE)
    def get_collection(self, request, iri):
        return self.collection(iri)

    @route("DELETE", "/knowledge/collections/{iri*}", FEATURE, WRITE)
    def delete_collection(self, request, iri):
        self.collection(iri)
        del self.collections[iri], self.graphs[iri]
        return {"success": True, "message": f"Collection deleted: {iri}"}

    @route("GET", "/semantic-links/entity/{entity_type}/{entity_id}")
    def entity_links(self, request, entity_type, entity_id):
        return [link for key, link in self.links.items() if key[:2] == (entity_type, entity_id)]

    @route("GET", "/semantic-links/iri/{iri*}")
    def iri_links(self, request, iri):
        return [link for link in self.links.values() if link["iri"] == iri]

    @route("POST", "/semantic-links/", FEATURE, WRITE)
    def create_link(self, request):
        return self.add_link(*(request.json[key] for key in ("entity_type", "entity_id", "iri")))

    @route("DELETE", "/semantic-links/{link_id}", FEATURE, WRITE)
    def delete_link(self, request, link_id):
        self.links = {key: link for key, link in self.links.items() if link["id"] != link_id}
        return {"deleted": True}
