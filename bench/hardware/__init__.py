"""Compares the PTX executor with a GPU. See docs/gpu-check.md."""
