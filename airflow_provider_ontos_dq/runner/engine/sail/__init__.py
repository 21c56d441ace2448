"""Starts the local engine, Sail, and reads CSV and Parquet files for it as Spark would read them."""
