"""What a run leaves behind: results, samples, quarantine and the results table."""
