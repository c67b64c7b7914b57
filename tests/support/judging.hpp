#pragma once

// Lets a test ask the oracle about a spec and tensors in one call.

#include <map>
#include <string>

#include "oracle/judge/oracle.hpp"
#include "tests/support/domains.hpp"

namespace kerncheck {

using Tensors = std::map<std::string, Tensor>;

/// A tensor of one axis.
inline Tensor row_of(const std::vector<double>& values, DType dtype = DType::f32) {
  return make_tensor({std::ssize(values)}, values, dtype);
}

/// Judges the tensors that the spec assigns. Returns "ok", "unchecked" if any value would have
/// passed, or else the summary of the defect.
inline std::string verdict_on(const std::string& spec, const Tensors& tensors,
                              const char* contract = "standard") {
  std::map<std::string, std::string> shapes;
  Case test;
  for (const auto& [name, tensor] : tensors) {
    shapes[name] = "[]";
    test.tensors[name] = {tensor};
  }
  const Graph graph = make_domain(spec, {}, shapes).graph;
  Outputs outputs;
  for (const auto& [name, node] : graph.outputs) outputs[name] = tensors.at(name);
  const Judgement judgement =
      Oracle(graph, find_contract(contract)).judge(test, outputs, Rigor::confirm);
  if (judgement.mismatch) return describe(outputs, *judgement.mismatch).summary;
  const OutputStats& last = judgement.outputs.rbegin()->second;
  return last.unconstrained == last.elements ? "unchecked" : "ok";
}

}  // namespace kerncheck
