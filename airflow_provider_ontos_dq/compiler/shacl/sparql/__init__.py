"""Translates a SPARQL constraint into the plan's tests."""
