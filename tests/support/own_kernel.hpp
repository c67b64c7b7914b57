#pragma once

#include "tests/support/cli.hpp"

namespace kerncheck {

/// A user's folder, with a correct kernel k.cu and its target file k.toml.
class OwnKernel : public Cli {
 protected:
  void SetUp() override {
    Cli::SetUp();
    write("k.cu", R"(__global__ void twice(float* y, const float* x, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = 2 * x[i];
}
)");
    write("k.toml", R"toml(spec = "y = 2 * x"
[dims]
n = [1, 300]
[tensors]
x = { dtype = "f32", shape = ["n"] }
y = { dtype = "f32", shape = ["n"] }
[cuda]
source = "k.cu"
kernel = "twice"
grid = ["cdiv(n, 64)"]
block = [64]
args = ["y", "x", "n"]
)toml");
  }

  void edit(const std::string& name, const std::string& from, const std::string& to) const {
    write(name, replaced(read(name), from, to));
  }
};

}  // namespace kerncheck
