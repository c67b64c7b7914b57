# shellcheck shell=bash
FLASH_ATTENTION_FORCE_BUILD=TRUE FLASH_ATTENTION_SKIP_CUDA_BUILD=TRUE wheels flash-attn==2.8.3.post2
# An empty stand-in for the CUDA extension. The package imports it, and its Triton ops never call it.
touch "${site:?}/flash_attn_2_cuda.py"
