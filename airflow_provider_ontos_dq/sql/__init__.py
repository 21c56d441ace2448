"""Writes the Spark SQL and the DQX rules for a plan's checks and slices, given the column types. It needs no PySpark.

This package ships to the cluster in a wheel under another name, so it uses relative imports only and runs on
Python 3.10.
"""
