#include "targets/python/python_target.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/text.hpp"
#include "targets/python/callable.hpp"

namespace kerncheck::python {
namespace {

// A view's whole buffer is filled and compared, gaps included.
constexpr int64_t kMaxGaps = 1 << 22;

class PythonTarget : public Target {
 public:
  PythonTarget(TargetFile given, DeviceChoice device, std::shared_ptr<Interpreter> interpreter)
      : Target(std::move(given)), callable_(*file().python, file(), std::move(interpreter)) {
    const Domain& domain = file().domain;
    std::vector<std::string> inputs;
    for (const TensorSpec& spec : domain.tensors) {
      if (spec.read) inputs.push_back(spec.name);
    }
    const auto args =
        callable_.named_arguments(domain).value_or(arguments_named(inputs, file().python->where));
    for (const std::string& input : inputs) {
      if (std::ranges::count(args, input, &Setting::text) > 0) continue;
      throw InputError("{}: the tensor {} is not in args, so the function cannot see it",
                       file().python->where, input);
    }
    for (const std::string& dim : file().python->compiled_for) {
      if (std::ranges::count(domain.dims, dim, &DimSpec::name) > 0) continue;
      throw InputError("{}: compiled_for has '{}', which is no dimension", file().python->where,
                       dim);
    }
    description_ = callable_.prepare(args, domain, device);
  }

  [[nodiscard]] DeviceInfo device() const override {
    using namespace kinds;
    DeviceInfo result{callable_.function().device,
                      description_,
                      {kWrongValue, kWrongShape, kHang, kCrash},
                      {"races", "out-of-bounds loads whose value is dropped", kUninitializedRead}};
    if (callable_.function().arrays == "jax") {
      result.not_checked.emplace_back("starts and strides, which JAX does not have");
    } else {
      result.checks.insert(result.checks.end(),
                           {"out-of-bounds stores", kWriteToInput, kUnwrittenOutput});
    }
    return result;
  }

  [[nodiscard]] std::optional<std::string> refuse(const Case& test) const override {
    for (const auto& [name, slice] : test.tensors) {
      if (slice.view().span() - slice.tensor.size() > kMaxGaps)
        return name + " has too wide gaps for a Python array";
    }
    return std::nullopt;
  }

  [[nodiscard]] std::string specialisation(const Case& test) const override {
    return join(file().python->compiled_for, " ",
                [&](const auto& dim) { return test.dims.at(dim); });
  }

  void restart() override { renew(std::nullopt); }

  Outcome run(const Case& test, int patience) override {
    if (++cases_ % Limits::kCasesPerLeakCheck == 0) renew(Limits::kLeakBytes);
    const std::string own = specialisation(test);
    Outcome outcome = callable_.run(test, patience, !own.empty() && compiled_.insert(own).second);
    // The worker may have been replaced, and what it had compiled is then gone.
    if (outcome.defect &&
        (outcome.defect->kind == kinds::kHang || outcome.defect->kind == kinds::kCrash ||
         outcome.defect->kind == kinds::kOutOfMemory))
      std::erase_if(compiled_, [&](const std::string& other) { return other != own; });
    const Domain& domain = file().domain;
    for (const TensorSpec& spec : domain.tensors) {
      if (outcome.defect || !spec.assigned) continue;
      outcome.defect =
          conform_to(spec.name, test.tensors.at(spec.name).tensor, outcome.outputs.at(spec.name),
                     spec.shape_is_open && !domain.tracer);
      if (outcome.defect && outcome.defect->kind == kinds::kWrongShape &&
          outcome.outputs.size() > 1) {
        outcome.defect->hint = "its results are taken in the order " + join(callable_.outputs());
      }
    }
    return outcome;
  }

  [[nodiscard]] Site writer_of(const std::string& /*output*/, int64_t /*position*/) const override {
    return callable_.loaded().site;
  }

 private:
  void renew(std::optional<double> bytes) {
    if (!callable_.interpreter().renew(bytes)) return;
    compiled_.clear();
    callable_.forget_pace();
  }

  Callable callable_;
  int64_t cases_ = 0;
  std::string description_;
  std::set<std::string> compiled_;
};

}  // namespace

std::unique_ptr<Target> open(TargetFile file, DeviceChoice device,
                             std::shared_ptr<Interpreter> interpreter) {
  return std::make_unique<PythonTarget>(std::move(file), device, std::move(interpreter));
}

std::optional<Defect> conform_to(const std::string& name, const Tensor& declared, Tensor& got,
                                 bool loosely) {
  const auto wrong = [&](const char* kind, const std::string& summary) {
    return Defect{kind, name + summary, {}, name};
  };
  const auto seen = [&](Shape shape) {
    if (loosely) std::erase(shape, 1);
    return shape;
  };
  if (seen(got.shape) != seen(declared.shape)) {
    return wrong(kinds::kWrongShape, fmt::format(" has the shape {}, but must have {}",
                                                 bracketed(got.shape), bracketed(declared.shape)));
  }
  got.shape = declared.shape;
  const DTypeInfo& type = info(declared.dtype);
  if (got.dtype == declared.dtype) return std::nullopt;
  if (type.bits != 4)
    return wrong(kinds::kWrongShape, fmt::format(" has the dtype {}, but must have {}",
                                                 info(got.dtype).name, type.name));
  Tensor codes = Tensor::zeros(declared.dtype, declared.shape);
  for (int64_t i = 0, size = codes.size(); i < size; ++i) {
    codes.set_value(i, got.value(i));
    if (codes.value(i) == got.value(i) || std::isnan(got.value(i))) continue;
    return wrong(kinds::kWrongValue, fmt::format("{} is {}, which is outside the code range of {}",
                                                 bracketed(coordinates(got.shape, i)),
                                                 format_value(got.value(i), got.dtype), type.name));
  }
  got = std::move(codes);
  return std::nullopt;
}

}  // namespace kerncheck::python
