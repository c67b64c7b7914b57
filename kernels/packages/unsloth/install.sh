# shellcheck shell=bash
wheels unsloth==2026.10.9 unsloth-zoo==2026.12.13
