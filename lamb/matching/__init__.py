"""Matches the plate model's waves on a grid to the exact modes."""
