"""The job behind ``ontos-dq rows``, which finds all the rows that failed a check in an earlier run."""
