"""One interface to Spark on Databricks and to the embedded Sail. `session` chooses between them."""
