"""Checks released packages through their own entry points, and confirms the bugs found there."""
