# shellcheck shell=bash
# shellcheck disable=SC2154 # scripts/install-package sets the variables.
sources causal-conv1d==1.7.0 causal_conv1d_source
rm -rf "$site/causal_conv1d"
mv "$site/causal_conv1d_source/causal_conv1d" "$site"
ln -sf "$root/kernels/packages/causal-conv1d/f32_extension.py" "$site/causal_conv1d_cuda.py"
quietly "$python" -c "import causal_conv1d_cuda"
