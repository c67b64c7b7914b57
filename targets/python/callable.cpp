#include "targets/python/callable.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "core/spec/formula.hpp"
#include "core/util/error.hpp"
#include "targets/kinds.hpp"

namespace kerncheck::python {
namespace {

// A first call may compile, and under JAX so may a call with a new shape.
constexpr double kFirstSeconds = 3;
constexpr double kJaxSeconds = 1;
constexpr double kPlainSeconds = 0.25;
constexpr double kCompileSeconds = 60;
// There any call may compile, and the executor itself tells when a kernel hangs.
constexpr double kVirtualSeconds = 600;

}  // namespace

Callable::Callable(const PythonSection& section, const TargetFile& file,
                   std::shared_ptr<Interpreter> interpreter)
    : interpreter_(std::move(interpreter)),
      function_{section.function, file.path.parent_path(), section.arrays, "cpu", section.where},
      loaded_(interpreter_->load(function_)),
      args_(section.args),
      is_reference_(file.reference && &section == &*file.reference) {
  function_.is_reference = is_reference_;
  if (!is_reference_) function_.limits = file.limits;
  if (file.reference) function_.partner = file.reference->arrays;
  const PythonSection* candidate = file.code ? file.code->python_function() : nullptr;
  if (candidate && !candidate->arrays.empty()) function_.partner = candidate->arrays;
}

std::optional<std::vector<FormulaSetting>> Callable::named_arguments(const Domain& domain) const {
  const auto is_known = [&](const std::string& name) {
    return std::ranges::count(domain.tensors, name, &TensorSpec::name) +
               std::ranges::count(domain.dims, name, &DimSpec::name) >
           0;
  };
  if (args_ || loaded_.parameters.empty() || !std::ranges::all_of(loaded_.parameters, is_known))
    return args_;
  std::vector<std::string> names = loaded_.parameters;
  for (const TensorSpec& result : domain.tensors) {
    if (loaded_.takes_gradients && std::ranges::count(names, result.name) == 0 &&
        is_known("d_" + result.name))
      names.push_back("d_" + result.name);
  }
  return arguments_named(names, function_.where);
}

std::string Callable::prepare(std::vector<FormulaSetting> args, const Domain& domain,
                              DeviceChoice device) {
  args_ = std::move(args);
  Domain inputs{domain.dims, domain.tensors};
  for (TensorSpec& spec : inputs.tensors) {
    if (spec.assigned) outputs_.push_back(spec.name);
    if (spec.assigned || spec.scratch || is_reference_) writable_.push_back(spec.name);
    wide_ |= info(spec.dtype).bits == 64;
    spec.shape_is_open = false;
  }
  function_.device = std::array{"auto", "cpu", "gpu", "virtual"}[static_cast<size_t>(device)];
  Case least = inputs.skeleton({});
  for (const auto& [name, slice] : least.tensors) {
    if (static_cast<double>(slice.tensor.size()) <= kMaxCaseElements) continue;
    throw InputError("{} has the shape {} at least, and a case may involve at most {} elements",
                     name, bracketed(slice.tensor.shape), kMaxCaseElements);
  }
  least = with_plain_contents(std::move(least), inputs);
  return interpreter_->settle(function_, arguments(least));
}

std::vector<Argument> Callable::arguments(const Case& test) const {
  std::vector<Argument> result;
  for (const FormulaSetting& arg : *args_) {
    const auto slice = test.tensors.find(arg.text);
    if (slice != test.tensors.end()) {
      result.emplace_back(
          TensorArgument{arg.text, &slice->second, std::ranges::count(writable_, arg.text) > 0});
      continue;
    }
    result.push_back(in_context(
        fmt::format("{}: argument {} ({})", arg.where, result.size() + 1, arg.text), [&] {
          return is_real(arg.value) ? Argument(evaluate_real(arg.value, test))
                                    : Argument(evaluate_integer(arg.value, test));
        }));
  }
  return result;
}

double Callable::time_limit(int patience) const {
  const double usual = function_.arrays == "jax" ? kJaxSeconds : kPlainSeconds;
  return std::min((slowest_ ? usual + 2 * *slowest_ : kFirstSeconds) * patience,
                  function_.limits.seconds.value_or(HUGE_VAL));
}

std::vector<Outcome> Callable::run_batch(std::span<const Case> tests, int patience) {
  std::vector<std::vector<Argument>> calls;
  for (const Case& test : tests) calls.push_back(arguments(test));
  return interpreter_->run_batch(function_, calls, outputs_, time_limit(patience), wide_);
}

Outcome Callable::run(const Case& test, int patience, bool compiles,
                      nlohmann::json* on_virtual_gpu) {
  const double limit = on_virtual_gpu
                           ? function_.limits.seconds.value_or(kVirtualSeconds)
                           : std::max(time_limit(patience), compiles ? kCompileSeconds : 0);
  const bool wide = wide_ || std::ranges::any_of(test.tensors, [](const auto& entry) {
                      return entry.second.tensor.dtype == DType::f64;
                    });
  const auto start = std::chrono::steady_clock::now();
  Outcome outcome =
      interpreter_->run(function_, arguments(test), outputs_, limit, wide, on_virtual_gpu);
  const double seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  if (!outcome.defect && !compiles)
    slowest_ = std::max(slowest_.value_or(0), std::min(seconds, limit));
  return outcome;
}

std::vector<FormulaSetting> arguments_named(const std::vector<std::string>& names,
                                            const std::string& where) {
  std::vector<FormulaSetting> result;
  result.reserve(names.size());
  for (const std::string& name : names)
    result.push_back({{SyntaxNode::Kind::name, name}, name, where});
  return result;
}

Case with_plain_contents(Case test, const Domain& domain) {
  for (const TensorSpec& spec : domain.tensors) {
    Tensor& tensor = test.tensors.at(spec.name).tensor;
    if (!spec.read) continue;
    tensor = Tensor::zeros(tensor.dtype, tensor.shape);
    const double plain = info(spec.dtype).format || spec.dtype == DType::boolean ? 1 : 0;
    const double value =
        spec.range ? std::clamp(plain, spec.range->first, spec.range->second) : plain;
    for (int64_t i = 0, size = tensor.size(); i < size; ++i) tensor.set_value(i, value);
  }
  return test;
}

}  // namespace kerncheck::python
