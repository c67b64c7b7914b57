# shellcheck shell=bash
MAMBA_FORCE_BUILD=TRUE MAMBA_SKIP_CUDA_BUILD=TRUE wheels mamba-ssm==2.3.2.post1
# Empty stand-ins for the CUDA extension, transformers and huggingface_hub. The package imports
# them, and its Triton ops never call them.
mkdir -p "${site:?}/transformers/utils"
touch "$site/selective_scan_cuda.py" "$site/transformers/__init__.py"
echo "GenerateDecoderOnlyOutput = TextStreamer = None" >"$site/transformers/generation.py"
echo "WEIGHTS_NAME = CONFIG_NAME = None" >"$site/transformers/utils/__init__.py"
echo "cached_file = None" >"$site/transformers/utils/hub.py"
echo "class PyTorchModelHubMixin: pass" >"$site/huggingface_hub.py"
