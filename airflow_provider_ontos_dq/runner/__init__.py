"""Plan in, report out. This package is all that ships to the cluster.

It is zipped into a wheel under another name, so it uses relative imports only, and nothing but the
standard library, PySpark and (on Databricks) DQX. It runs on Python 3.10 and Spark 3.5.
"""
