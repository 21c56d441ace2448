"""A small index of the runs in a store, and what it says over time."""
