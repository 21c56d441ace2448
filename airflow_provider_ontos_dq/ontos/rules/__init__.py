"""Reads the quality rules that Ontos stores or exports, as ordinary ODCS rules."""
