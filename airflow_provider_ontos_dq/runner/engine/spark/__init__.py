"""What only Spark on Databricks needs, such as Unity Catalog."""
