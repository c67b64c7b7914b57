# shellcheck shell=bash
# The headers are in cutlass_library/source/include.
wheels nvidia-cutlass==4.2.0.0
