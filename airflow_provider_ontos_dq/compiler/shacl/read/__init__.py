"""SHACL shapes: RDF text in, frozen values out."""
