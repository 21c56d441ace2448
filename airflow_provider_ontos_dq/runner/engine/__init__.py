"""The two engines, Spark on Databricks and the embedded Sail."""
