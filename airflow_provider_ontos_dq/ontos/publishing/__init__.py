"""Publishes a report on contracts, classes and properties in Ontos, and promotes contracts that passed."""
