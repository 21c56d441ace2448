"""Ready-made DAGs: checks on demand, and the doctor."""
