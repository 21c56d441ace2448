"""Shapes, contracts and their assignments in; a plan out."""
