"""Chooses the grid for a test, and estimates the errors that are left, without solving."""
