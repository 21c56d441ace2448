"""Typed constraints to Spark SQL and DQX rules, for given column types. Nothing here imports PySpark."""
