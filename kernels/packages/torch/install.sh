# shellcheck shell=bash
# PyTorch and Triton come from .venv, and Inductor needs nothing else.
