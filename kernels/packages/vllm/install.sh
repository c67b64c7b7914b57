# shellcheck shell=bash
# shellcheck disable=SC2154 # scripts/install-package sets the variables.
wheels vllm==0.36.0 regex==2026.12.32
# Every Python of this environment starts with light_imports.py.
ln -sf "$root/kernels/packages/vllm/light_imports.py" "$site"
echo "import light_imports" >"$site/light_imports.pth"
