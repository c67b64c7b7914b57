# shellcheck shell=bash
# JAX comes from .venv. These hold its compiler for Mosaic GPU.
wheels jax-cuda13-plugin==0.10.2 jax-cuda13-pjrt==0.10.2
