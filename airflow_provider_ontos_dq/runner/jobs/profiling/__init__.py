"""Measures tables for ``ontos-dq init``. A sample suggests what to look for, and all the rows decide."""
