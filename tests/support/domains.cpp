#include "tests/support/domains.hpp"

#include "core/spec/spec.hpp"

namespace kerncheck {

Domain make_domain(const std::string& spec, const Dims& largest,
                   const std::map<std::string, std::string>& shapes, DType dtype) {
  Domain domain;
  SpecScope scope;
  for (const auto& [name, most] : largest) {
    domain.dims.push_back({name, "", SyntaxNode::of(int64_t{1}), SyntaxNode::of(most)});
    scope.dims.insert(name);
  }
  for (const auto& entry : shapes) scope.tensors.insert(entry.first);
  domain.graph = parse_spec(spec, scope);
  for (const auto& [name, shape] : shapes) {
    domain.tensors.push_back({.name = name,
                              .dtype = dtype,
                              .shape = parse_expression(shape).children,
                              .read = domain.graph.reads(name),
                              .assigned = domain.graph.outputs.contains(name)});
  }
  return domain;
}

Tensor make_tensor(const Shape& shape, const std::vector<double>& values, DType dtype) {
  Tensor tensor = Tensor::zeros(dtype, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_value(i, values.at(i));
  return tensor;
}

}  // namespace kerncheck
