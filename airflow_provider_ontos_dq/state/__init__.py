"""What runs keep in the store for later runs: marks and baselines. It ships to the cluster."""
