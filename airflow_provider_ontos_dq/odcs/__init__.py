"""ODCS contracts: text in, frozen values out."""
