"""What gates decided and people released, and the list of held slices that follows from it."""
