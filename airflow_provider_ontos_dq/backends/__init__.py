"""Start, poll and cancel a run of the checks: on Databricks, or in a local process."""
