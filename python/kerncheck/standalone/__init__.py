"""Modules that need nothing else of kerncheck's, so that `repro --emit` can join them into one
script.

targets/python/script.cpp drops each one's docstring, and its lines that start with `from .`."""
