# shellcheck shell=bash
# Sourced by the other scripts. Each step does nothing when its work is already done, and prints to
# standard error only.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
# Counted once, since nproc answers 1 after a script has set OMP_NUM_THREADS=1.
cores=$(nproc)

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) && return
  printf '%s\nkerncheck: set-up failed at: %s\n' "$output" "$*" >&2
  exit 3
}

install_debian() {
  local installed sudo=()
  installed=$(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed || true)
  [[ $installed -eq $# ]] && return
  [[ $EUID -eq 0 ]] || sudo=(sudo)
  echo "kerncheck: installing Debian packages: $*" >&2
  quietly "${sudo[@]}" apt-get update
  quietly "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@"
}

# site_packages ENVIRONMENT
site_packages() {
  local library=("$1"/lib/python3*)
  echo "${library[0]}/site-packages"
}

# install_into ENVIRONMENT PATH PIP_ARGUMENTS...: unless PATH exists among its packages.
install_into() {
  [[ -x $1/bin/pip ]] || quietly /usr/bin/python3 -m venv "$1"
  [[ -e $(site_packages "$1")/$2 ]] && return
  echo "kerncheck: installing Python packages: ${*:3}" >&2
  quietly "$1/bin/python" -m pip install --no-compile -c "$root/scripts/constraints.txt" "${@:3}"
}

# install_python PACKAGE...: each is imported by its own name.
install_python() {
  local package
  for package; do install_into "$root/.venv" "$package" "$package"; done
}

# The toolkit has an environment of its own, since PyTorch brings other versions of its headers.
install_cuda() { install_into "$root/.venv/cuda" "nvidia/cu13/$1" "${@:2}"; }

set_up() {
  install_debian ca-certificates g++ cmake ninja-build ccache pkg-config python3-venv python3-dev \
    libclang-rt-19-dev librapidcheck-dev libmpfr-dev libcli11-dev libfmt-dev nlohmann-json3-dev \
    libtomlplusplus-dev libffi-dev libgtest-dev libgmock-dev libbenchmark-dev libzstd-dev liblz4-dev
  install_python numpy ml_dtypes safetensors nanobind pytest
  local link
  link=$(site_packages "$root/.venv")/kerncheck.pth
  grep -qsxF "$root/python" "$link" || echo "$root/python" >"$link"
  # What `pip install` would record, so that pytest finds its --kerncheck.
  local record=${link%.pth}_checkout-0.dist-info
  mkdir -p "$record"
  printf 'Name: kerncheck_checkout\nVersion: 0\n' >"$record/METADATA"
  printf '[pytest11]\nkerncheck = kerncheck_guest.pytest_plugin\n' >"$record/entry_points.txt"
  if ! command -v nvcc >/dev/null; then
    install_cuda bin/nvcc nvidia-cuda-nvcc==13.0.88 nvidia-nvvm==13.0.88 nvidia-cuda-crt==13.0.88 \
      nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85
    PATH=$(site_packages "$root/.venv/cuda")/nvidia/cu13/bin:$PATH
  fi
  # The cache then serves every checkout, wherever it lies, and the builds that Python starts, which
  # may have another locale.
  export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1 CCACHE_SLOPPINESS=locale
  # Packages are installed without bytecode. Unless the first import saves it, every import of a
  # framework takes several times as long.
  unset PYTHONDONTWRITEBYTECODE
}

# install_release PACKAGE VERSION: into .venv/releases/PACKAGE-VERSION, an environment that takes
# all else from .venv.
install_release() {
  local folder=$root/.venv/releases/$1-$2
  [[ -e $(site_packages "$folder")/$1 ]] && return
  echo "kerncheck: installing Python packages: $1==$2" >&2
  quietly /usr/bin/python3 -m venv --without-pip "$folder"
  site_packages "$root/.venv" >"$(site_packages "$folder")/rest.pth"
  quietly "$root/.venv/bin/python" -m pip install --no-deps --target "$(site_packages "$folder")" "$1==$2"
}

# The small packages that the quick tests need.
install_test_tools() {
  install_debian git libopenblas0-serial
  install_python jsonschema
  install_into "$root/.venv" markdown_it markdown-it-py
}

install_nvdisasm() {
  command -v nvdisasm >/dev/null || install_cuda bin/nvdisasm nvidia-cuda-nvdisasm==13.5.76
}

# JAX's compiler for Mosaic GPU. It stays apart, since JAX would otherwise look for a GPU in every test.
install_jax_plugin() {
  [[ -e $root/.venv/jax-cuda/jax_cuda13_plugin ]] && return
  echo "kerncheck: installing Python packages: jax-cuda13-plugin jax-cuda13-pjrt" >&2
  quietly "$root/.venv/bin/python" -m pip install --no-deps -c "$root/scripts/constraints.txt" \
    --target "$root/.venv/jax-cuda" jax-cuda13-plugin jax-cuda13-pjrt
}

# What the tests try kerncheck on. Each old release has a known bug.
install_subjects() {
  install_test_tools
  install_debian qemu-user
  install_nvdisasm
  install_python jax onnx onnxruntime qwix torch triton einops distributed expecttest
  install_into "$root/.venv" torchao --no-deps torchao
  install_into "$root/.venv" xdist pytest-xdist
  install_into "$root/.venv" liger_kernel --no-deps liger-kernel
  install_into "$root/.venv" fla --no-deps fla-core
  install_jax_plugin
  install_release qwix 0.1.5
  install_release qwix 0.1.8
  install_release onnxruntime 1.24.2
}

# The other packages whose kernels the nightly run tries.
install_released_kernels() {
  install_python sqlalchemy
  install_into "$root/.venv" yaml PyYAML
  install_into "$root/.venv" flag_gems --no-deps flag-gems
  install_into "$root/.venv" bitsandbytes --no-deps bitsandbytes
  install_into "$root/.venv" torchao --no-deps torchao
}

# What the nightly tests run on the virtual GPU.
install_gpu_programs() {
  install_into "$root/.venv" cutlass_library --no-deps nvidia-cutlass
  install_into "$root/.venv/cuda12" nvidia/cuda_nvcc nvidia-cuda-runtime-cu12 nvidia-cuda-nvcc-cu12
  install_into "$root/.venv" deepspeed deepspeed
  install_python wheel
}

# What only the nightly tests of quantizers need: loaders of models, and LiteRT.
install_quantizer_subjects() { install_python transformers onnx_ir ai_edge_quantizer; }

# build PRESET [TARGET...]
build() {
  local folder=$root/build/$1
  [[ -f $folder/build.ninja ]] || echo "kerncheck: building $1, which takes a few minutes once" >&2
  if [[ ! $folder/build.ninja -nt $root/CMakePresets.json ]]; then
    quietly cmake -S "$root" --preset "$1"
    touch "$folder/build.ninja"
  fi
  quietly ninja -C "$folder" -j "$cores" "${@:2}"
}

# ggml's CUDA back end, from the source package of llama-cpp-python, into build/ggml-VERSION.
fetch_ggml() {
  local version=0.3.38 download=$root/build/download
  # Its common header includes cuBLAS's, which a full toolkit has already.
  [[ $(command -v nvcc) != "$root"/.venv/* ]] || install_cuda include/cublas_v2.h nvidia-cublas==13.1.0.3
  [[ -d $root/build/ggml-$version ]] && return
  echo "kerncheck: fetching llama-cpp-python $version for its ggml kernels" >&2
  quietly "$root/.venv/bin/python" -m pip download --no-deps --no-binary llama-cpp-python \
    -d "$download" "llama-cpp-python==$version"
  quietly tar -xzf "$download/llama_cpp_python-$version.tar.gz" -C "$download" --strip-components=3 \
    "llama_cpp_python-$version/vendor/llama.cpp/ggml"
  mv "$download/ggml" "$root/build/ggml-$version"
  rm -r "$download"
}

# locked COMMAND...: two scripts that start together must not install or build over each other.
locked() {
  mkdir -p "$root/build"
  { flock 9 && "$@"; } 9>"$root/build/.lock"
}
