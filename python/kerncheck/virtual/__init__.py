"""Runs a function's cases on the virtual GPU."""
