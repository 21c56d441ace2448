"""Reports to DataHub, on the model and the URNs of DataHub's own ``odcs`` source."""
