#include "fuzz/adoption.hpp"

#include <algorithm>

namespace kerncheck {

// Contents that the target does not promise, as for what is now an output, must not be there.
Case adopted(const Domain& domain, Case test) {
  domain.require_same_names(test);
  std::erase_if(test.tensors, [&](const auto& entry) {
    return std::ranges::count(domain.tensors, entry.first, &TensorSpec::name) == 0;
  });
  if (domain.refuse_shapes(test)) return test;
  for (const TensorSpec& spec : domain.tensors) {
    Tensor& tensor = test.tensors.at(spec.name).tensor;
    if (!spec.read) tensor.bytes.clear();
    if (!spec.init) continue;
    tensor = Tensor::zeros(tensor.dtype, tensor.shape);
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_value(i, *spec.init);
  }
  return test;
}

}  // namespace kerncheck
