"""Acceptance runs of `kerncheck run` on released code."""
