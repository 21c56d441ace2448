"""The "Data quality" pages and JSON routes in the API server of Airflow 3."""
