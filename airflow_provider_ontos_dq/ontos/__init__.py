"""The Ontos HTTP API, and the catalog that the compiler reads through it. Imports no Airflow."""
