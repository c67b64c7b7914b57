#!/usr/bin/env bash
# Runs released packages' own tests on the virtual GPU, at their smaller sizes, after building those
# that have CUDA sources. Usage: packages.sh [causal_conv1d] [liger_kernel]
set -euo pipefail
cd "$(dirname "$0")/../.."
root=$PWD kerncheck=$PWD/build/release/bin/kerncheck python=$PWD/.venv/bin/python
export PYTHONPATH=$root:$root/build/extensions PYTORCH_NVCC=$root/bench/virtual_gpu/one_architecture.sh
export CAUSAL_CONV1D_FORCE_BUILD=TRUE

# fetch PACKAGE: its source package, into build/sources/PACKAGE.
fetch() {
  [[ -d build/sources/$1 ]] && return
  "$python" -m pip download -q --no-deps --no-binary :all: --no-build-isolation \
    -c scripts/constraints.txt -d build/sources "$1"
  mkdir "build/sources/$1"
  tar -xzf build/sources/"$1"-*.tar.gz -C "build/sources/$1" --strip-components=1
}

# Building launches nothing, so `run` exits 3.
build() {
  [[ -d build/extensions/$1 ]] || "$kerncheck" run --out "build/nightly/build-$1" -- "$python" -m pip \
    install --no-deps --no-build-isolation --target build/extensions "build/sources/$1" || [[ $? -eq 3 ]]
}

# run_tests PACKAGE PYTEST_ARGUMENTS...: the package's own tolerances may fail a test, so only a
# finding in a kernel, or too few tests that pass, fails this.
run_tests() {
  local log=$root/build/nightly/tests-$1.log
  mkdir -p build/nightly
  (cd "build/sources/$1" && "$kerncheck" run --out "$root/build/nightly/tests-$1" -- "$python" -m pytest -q \
    --tb=short -W ignore -p no:cacheprovider -p bench.virtual_gpu.small_tests -o addopts= "${@:2}") >"$log" 2>&1 || true
  echo "$1: $(grep '^of .* tests that launched' "$log")"
  grep -q '^most of them passed' "$log" && ! grep -q 'had a finding' "$log"
}

causal_conv1d() {
  build causal_conv1d
  run_tests causal_conv1d --max-size 3e5 --per-function 20 -k 'not race_condition' tests
}

liger_kernel() {
  run_tests liger_kernel --max-size 3e5 -k 'not dtensor' test/transformers/test_{rms_norm,layer_norm,swiglu,geglu}.py \
    test/transformers/test_{rope,cross_entropy,kl_div,jsd,tvd,softmax,sparsemax,dyt,group_norm,embedding,poly_norm}.py \
    test/transformers/test_{fused_add_rms_norm,fused_linear_cross_entropy,qwen2vl_mrope,llama4_rope,multi_token_attention}.py
}

(($#)) || set -- causal_conv1d liger_kernel
for package; do
  fetch "$package"
  "$package"
done
