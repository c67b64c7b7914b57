#include "targets/python/reference.hpp"

#include <algorithm>

#include "core/spec/spec.hpp"
#include "core/util/error.hpp"
#include "targets/kinds.hpp"
#include "targets/output_shape.hpp"

namespace kerncheck::python {
namespace {

constexpr size_t kMaxTraces = 256;
// A reference is allowed to be slow.
constexpr int kPatience = 64;

// With no other sign, it takes the candidate's arguments, or the tensors that are declared first.
std::vector<FormulaSetting> guessed_arguments(const TargetFile& file, size_t count) {
  const Domain& domain = file.domain;
  const bool has_spec = !domain.graph.outputs.empty();
  const PythonSection* candidate = file.code ? file.code->python_function() : nullptr;
  if (candidate && candidate->args && (count == 0 || candidate->args->size() == count))
    return *candidate->args;
  std::vector<std::string> names;
  for (const TensorSpec& spec : domain.tensors) {
    const bool has_room =
        count == 0 ? names.size() + 1 < domain.tensors.size() : names.size() < count;
    if (has_spec ? spec.read : has_room && !spec.scratch) names.push_back(spec.name);
  }
  return arguments_named(names, file.reference->where);
}

}  // namespace

std::shared_ptr<Reference> Reference::open(TargetFile& file, DeviceChoice device,
                                           const std::shared_ptr<Interpreter>& interpreter) {
  if (!file.reference) return nullptr;
  auto reference = std::make_shared<Reference>(file, device, interpreter);
  if (!file.domain.graph.outputs.empty()) return reference;
  file.domain.tracer = [reference](const Case& test) {
    const auto traced = reference->traced(test);
    return std::shared_ptr<const Graph>(traced, &traced->graph);
  };
  return reference;
}

Reference::Reference(TargetFile& file, DeviceChoice device,
                     std::shared_ptr<Interpreter> interpreter)
    : callable_(*file.reference, file, std::move(interpreter)), audited_(file.reference->audit) {
  Domain& domain = file.domain;
  const auto args = callable_.named_arguments(domain).value_or(
      guessed_arguments(file, callable_.loaded().parameters.size()));
  const auto is_read = [&](const std::string& name) {
    return std::ranges::count(args, name, &FormulaSetting::text) > 0;
  };
  if (domain.graph.outputs.empty()) {
    const auto& tensors = domain.tensors;
    assign_outputs(
        domain,
        [&](const std::string& name) {
          return !is_read(name) && !std::ranges::find(tensors, name, &TensorSpec::name)->scratch;
        },
        is_read);
    if (std::ranges::none_of(tensors, &TensorSpec::assigned)) {
      throw InputError(
          "{}: the reference takes every tensor, so none is left to be its result; for a kernel "
          "that works in place, write a spec",
          file.reference->where);
    }
  }
  domain_ = domain;
  // Only an audit is about the device. Anything else is quicker, and has float64, on the CPU.
  callable_.prepare(args, domain, audited_ ? device : DeviceChoice::cpu);
  file.reference->arrays = arrays();
}

std::shared_ptr<const Reference::Traced> Reference::traced(const Case& test) {
  if (const auto known = traces_.find(test.dims); known != traces_.end()) return known->second;
  if (traces_.size() == kMaxTraces) traces_.clear();
  auto result = std::make_shared<const Traced>(trace(test));
  traces_[test.dims] = result;
  return result;
}

Reference::Traced Reference::trace(const Case& test) {
  Case shapes = test;
  for (auto& [name, slice] : shapes.tensors) slice.tensor.bytes.clear();
  TracedSpec found = callable_.interpreter().trace(
      callable_.function(), callable_.arguments(shapes), callable_.outputs(), audited_);
  if (test.is_giant && !found.untraceable.empty())
    throw Unsupported("the reference cannot be traced at such sizes");
  SpecScope scope{.file = callable_.function().where + ": the traced reference"};
  for (const TensorSpec& spec : domain_.tensors) scope.tensors.insert(spec.name);
  for (auto& [name, tensor] : found.constants)
    scope.constants[name] = std::make_shared<const Tensor>(std::move(tensor));
  Traced result{parse_spec(found.untraceable.empty() ? found.spec : shapes_only(shapes), scope),
                found.untraceable, found.dropped_casts};
  for (Node& node : result.graph.nodes) node.where = scope.file;
  for (const std::string& output : callable_.outputs()) {
    if (result.graph.outputs.contains(output)) continue;
    throw InputError(
        "{}: the reference returns nothing for {}; it takes the inputs, and every other tensor is "
        "a result",
        callable_.function().where, output);
  }
  return result;
}

std::string Reference::shapes_only(const Case& test) {
  const Outcome outcome = callable_.run(with_plain_contents(test, domain_), kPatience);
  if (outcome.defect) {
    throw InputError("{}: the reference fails{}{}: {}", callable_.function().where,
                     test.dims.empty() ? "" : " with ", describe(test.dims),
                     outcome.defect->summary);
  }
  std::string spec;
  for (const auto& [name, tensor] : outcome.outputs)
    spec += fmt::format("{} = broadcast(0, shape={})\n", name, bracketed(tensor.shape));
  return spec;
}

Outcome Reference::run(const Case& test) {
  Outcome outcome = callable_.run(test, kPatience);
  for (auto& [name, tensor] : outcome.outputs) {
    if (!outcome.defect)
      outcome.defect =
          conform_to(name, {tensor.dtype, test.tensors.at(name).tensor.shape}, tensor, true);
  }
  return outcome;
}

std::optional<std::string> Reference::raises(const Case& test) {
  const std::optional<Defect> defect = callable_.run(test, kPatience).defect;
  return defect && defect->kind == kinds::kCrash ? std::optional(defect->summary) : std::nullopt;
}

bool Reference::ignores_precision(const Case& test) {
  return callable_.interpreter().ignores_precision(callable_.function(), callable_.arguments(test));
}

}  // namespace kerncheck::python
