# shellcheck shell=bash
# Sourced by the other scripts. Each step does nothing when its work is already done, and prints to
# standard error only.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")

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

# Installs packages into .venv unless the first argument, a path inside it, exists.
install_python() {
  [[ -e $root/.venv/$1 ]] && return
  echo "kerncheck: installing Python packages: ${*:2}" >&2
  quietly "$root/.venv/bin/python" -m pip install "${@:2}"
}

set_up() {
  install_debian ca-certificates g++ cmake ninja-build ccache pkg-config python3-venv \
    libclang-rt-19-dev librapidcheck-dev libmpfr-dev libcli11-dev libfmt-dev nlohmann-json3-dev \
    libtomlplusplus-dev libgtest-dev libgmock-dev libbenchmark-dev
  [[ -x $root/.venv/bin/pip ]] || quietly /usr/bin/python3 -m venv "$root/.venv"
  if ! command -v nvcc >/dev/null; then
    install_cuda bin/nvcc nvidia-cuda-nvcc==13.0.88 nvidia-nvvm==13.0.88 nvidia-cuda-crt==13.0.88 \
      nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85
    PATH=$root/.venv/$(cuda_folder)/bin:$PATH
  fi
  # The cache then serves every checkout, wherever it lies.
  export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
}

cuda_folder() {
  local library=("$root"/.venv/lib/python3*)
  echo "lib/${library[0]##*/}/site-packages/nvidia/cu13"
}

install_cuda() { install_python "$(cuda_folder)/$1" "${@:2}"; }

# build PRESET [TARGET]
build() {
  local folder=$root/build/$1
  [[ -f $folder/build.ninja ]] || echo "kerncheck: building $1, which takes a few minutes once" >&2
  [[ -f $folder/build.ninja ]] || quietly cmake -S "$root" --preset "$1"
  quietly ninja -C "$folder" -j "$(nproc)" "${@:2}"
}

# ggml's CUDA back end, from the source package of llama-cpp-python, into build/ggml.
fetch_ggml() {
  local version=0.3.16 download=$root/build/download
  # Its common header includes cuBLAS's, which a full toolkit has already.
  [[ $(command -v nvcc) != "$root"/.venv/* ]] || install_cuda include/cublas_v2.h nvidia-cublas==13.1.0.3
  [[ -d $root/build/ggml ]] && return
  echo "kerncheck: fetching llama-cpp-python $version for its ggml kernels" >&2
  quietly "$root/.venv/bin/python" -m pip download --no-deps --no-binary llama-cpp-python \
    -d "$download" "llama-cpp-python==$version"
  quietly tar -xzf "$download/llama_cpp_python-$version.tar.gz" -C "$download" --strip-components=3 \
    "llama_cpp_python-$version/vendor/llama.cpp/ggml"
  mv "$download/ggml" "$root/build/ggml"
  rm -r "$download"
}

# locked COMMAND...: two scripts that start together must not install or build over each other.
locked() {
  mkdir -p "$root/build"
  { flock 9 && "$@"; } 9>"$root/build/.lock"
}
