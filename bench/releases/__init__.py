"""Compares this checkout with an earlier commit. scripts/compare-release runs it."""
