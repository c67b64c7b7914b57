// The [python] kind of target: a function on NumPy, PyTorch or JAX arrays.

#include <algorithm>
#include <cmath>
#include <regex>

#include "core/util/error.hpp"
#include "core/util/text.hpp"
#include "targets/file/values.hpp"
#include "targets/kinds.hpp"
#include "targets/output_shape.hpp"
#include "targets/python/callable.hpp"
#include "targets/python/python_target.hpp"
#include "targets/virtual_gpu/case_log.hpp"
#include "targets/virtual_gpu/environment.hpp"

namespace kerncheck::python {
namespace {

// A view's whole buffer is filled and compared, gaps included.
constexpr int64_t kMaxGaps = 1 << 22;

class PythonTarget : public Target {
 public:
  PythonTarget(PythonSection section, TargetFile given, DeviceChoice device,
               std::shared_ptr<Interpreter> interpreter)
      : Target(std::move(given)),
        section_(std::move(section)),
        callable_(section_, file(), std::move(interpreter)) {
    const Domain& domain = file().domain;
    std::vector<std::string> inputs;
    for (const TensorSpec& spec : domain.tensors) {
      if (spec.read) inputs.push_back(spec.name);
    }
    const auto args =
        callable_.named_arguments(domain).value_or(arguments_named(inputs, section_.where));
    for (const std::string& input : inputs) {
      if (std::ranges::count(args, input, &FormulaSetting::text) > 0 ||
          std::ranges::find(domain.tensors, input, &TensorSpec::name)->is_source)
        continue;
      throw InputError("{}: the tensor {} is not in args, so the function cannot see it",
                       section_.where, input);
    }
    for (const std::string& dim : section_.compiled_for) {
      if (std::ranges::count(domain.dims, dim, &DimSpec::name) > 0) continue;
      throw InputError("{}: compiled_for has '{}', which is no dimension", section_.where, dim);
    }
    description_ = callable_.prepare(args, domain, device);
    if (callable_.function().device != virtual_gpu::kDeviceName) return;
    log_.emplace();
    Domain& own = changeable_domain();
    own.has_schedule = own.has_alike_starts = true;
  }

  [[nodiscard]] DeviceInfo device() const override {
    using namespace kinds;
    if (log_) {
      DeviceInfo gpu = virtual_gpu::describe(callable_.function().arch);
      gpu.description += "; " + description_;
      gpu.checks.insert(gpu.checks.end(), {kWrongShape, kCrash});
      return gpu;
    }
    DeviceInfo result{callable_.function().device,
                      description_,
                      {kWrongValue, kWrongShape, kHang, kCrash},
                      {"races", "out-of-bounds loads whose value is dropped", kUninitializedRead}};
    if (is_jax()) {
      result.not_checked.emplace_back("starts and strides, which JAX does not have");
    } else {
      result.checks.insert(result.checks.end(),
                           {"out-of-bounds stores", kWriteToInput, kUnwrittenOutput});
    }
    return result;
  }

  [[nodiscard]] TargetTraits traits() const override {
    return {.can_allocate = true,
            .raises_on_invalid_input = true,
            .hides_coverage = callable_.function().device == "gpu",
            .cases_per_compile = log_ ? 0 : 1,
            .is_slow_on_new_sizes = is_jax() && section_.compiled_for.empty(),
            .likes_batches = callable_.interpreter().takes_batches() && !is_jax() &&
                             section_.compiled_for.empty() &&
                             callable_.function().device == "cpu" && !file().limits.seconds,
            .has_variants = log_.has_value(),
            .variants = log_ ? log_->most_configurations() : 1,
            .can_sample = log_.has_value() && !is_jax(),
            .why_no_layouts = is_jax() ? "JAX has no starts and no strides" : ""};
  }

  [[nodiscard]] std::optional<std::string> refuse(const Case& test) const override {
    for (const auto& [name, slice] : test.tensors) {
      if (slice.view().span() - slice.tensor.size() > kMaxGaps)
        return name + " has too wide gaps for a Python array";
    }
    return std::nullopt;
  }

  [[nodiscard]] std::string specialisation(const Case& test) const override {
    if (log_)
      return virtual_gpu::likely_specialisation(test) +
             (compiles_for_sizes_ ? describe(test.dims) : "");
    return join(section_.compiled_for, " ", [&](const auto& dim) { return test.dims.at(dim); });
  }

  void restart() override { renew(std::nullopt); }

  void guide(CoverageFeedback& feedback) override {
    if (log_) log_->guide(feedback);
  }
  void add_lines(SourceLines& lines) const override {
    if (log_) log_->add_lines(lines);
  }
  void conclude(TargetResult& result) const override {
    if (log_) log_->conclude(result);
    // python/kerncheck/model_pairs.py lists in a model's name the sizes that it has made smaller.
    static const std::regex resized(R"( ([\w.]+)=(\d+))");
    const std::string& name = section_.function;
    for (std::sregex_iterator it(name.begin(), name.end(), resized), end;
         name.ends_with(']') && it != end; ++it) {
      std::string size = (*it)[1];
      std::ranges::replace(size, '.', '_');
      if (std::ranges::count(file().domain.dims, size, &DimSpec::name) == 0)
        result.add_note(
            fmt::format("{} was only tried at {}, since the reference's own size is too large",
                        (*it)[1].str(), (*it)[2].str()));
    }
  }

  void run_ahead(std::span<const Case> tests, int patience) override {
    ahead_.clear();
    if (tests.empty()) return;
    for (size_t i = 0; Outcome & outcome : callable_.run_batch(tests, patience))
      ahead_.emplace(&tests[i++], std::move(outcome));
  }

  Outcome run(const Case& test, int patience) override {
    if (++cases_ % Limits::kCasesPerLeakCheck == 0) renew(Limits::kLeakBytes);
    const std::string own = specialisation(test);
    auto kept = ahead_.extract(&test);
    Outcome outcome =
        kept   ? std::move(kept.mapped())
        : log_ ? run_on_virtual_gpu(test, *log_)
               : callable_.run(test, patience, !own.empty() && compiled_.insert(own).second);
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

  SampledOutcome run_sample(const Case& test) override {
    if (!log_) return Target::run_sample(test);
    nlohmann::json exchanged = log_->settings_for(test);
    Outcome outcome = callable_.run(test, 1, true, &exchanged);
    SampledOutcome sampled = log_->take_sample(exchanged, std::move(outcome));
    // A result of another dtype or size is a finding of the ordinary cases.
    std::erase_if(sampled.outputs, [&](const auto& entry) {
      const Tensor& declared = test.tensors.at(entry.first).tensor;
      const auto& positions = entry.second.positions;
      return entry.second.values.dtype != declared.dtype ||
             (!positions.empty() && positions.back() >= declared.size());
    });
    for (const std::string& name : callable_.outputs()) {
      if (!sampled.outputs.contains(name) && sampled.why_no_values.empty())
        sampled.why_no_values = name + " is no dense tensor on the GPU";
    }
    return sampled;
  }

  [[nodiscard]] Site writer_of(const std::string& output, int64_t /*position*/) const override {
    return (log_ ? log_->writer_of(output) : std::nullopt).value_or(callable_.loaded().site);
  }

 private:
  Outcome run_on_virtual_gpu(const Case& test, virtual_gpu::CaseLog& log) {
    nlohmann::json exchanged = log.settings_for(test);
    Outcome outcome = callable_.run(test, 1, true, &exchanged);
    const bool is_guessed_known = !guessed_.emplace(specialisation(test), test.variant).second;
    compiles_for_sizes_ |=
        is_guessed_known && exchanged.is_object() && exchanged.at("compiled").get<bool>();
    log.take(exchanged, outcome);
    if (!outcome.defect && log.wants_probe()) {
      exchanged = log.settings_for(test);
      exchanged["spoils"] = true;
      const Outcome spoilt = callable_.run(test, 1, true, &exchanged);
      log.take_probe(exchanged, spoilt);
    }
    return outcome;
  }

  void renew(std::optional<double> bytes) {
    if (!callable_.interpreter().renew(bytes)) return;
    compiled_.clear();
    callable_.forget_pace();
  }

  [[nodiscard]] bool is_jax() const { return callable_.function().arrays == "jax"; }

  PythonSection section_;
  Callable callable_;
  std::map<const Case*, Outcome> ahead_;
  int64_t cases_ = 0;
  std::string description_;
  std::set<std::string> compiled_;
  // On the virtual GPU: the specialisations and variants that have run, and whether a compile has
  // shown that the guess at those is too coarse.
  std::set<std::pair<std::string, uint64_t>> guessed_;
  bool compiles_for_sizes_ = false;
  std::optional<virtual_gpu::CaseLog> log_;
};

class PythonCode : public CodeSection {
 public:
  explicit PythonCode(PythonSection section) : section_(std::move(section)) {}

  [[nodiscard]] std::unique_ptr<Target> open(
      TargetFile file, DeviceChoice device,
      const std::shared_ptr<Interpreter>& interpreter) const override {
    return open_function(section_, std::move(file), device, interpreter);
  }

  [[nodiscard]] std::string standalone_program(const TargetFile& file, const Finding& finding,
                                               const std::function<ExpectedOutputs()>& expected,
                                               const std::filesystem::path& path) const override {
    if (finding.device != virtual_gpu::kDeviceName && section_.arrays != "torch")
      return CodeSection::standalone_program(file, finding, expected, path);
    nlohmann::json code{{"function", section_.function}, {"dims", finding.test.dims}};
    if (const auto& host = finding.defect.host; host && !host->caller.empty())
      code["caller"] = nlohmann::json::parse(host->caller);
    if (section_.args) code["args"] = script_arguments(*section_.args, finding.test);
    for (const TensorSpec& spec : file.domain.tensors) {
      if (spec.read) code["inputs"].push_back(spec.name);
    }
    return write_script(code, file, finding, expected(), path);
  }

  [[nodiscard]] std::filesystem::path source_file() const override {
    return section_.source_file();
  }
  [[nodiscard]] const PythonSection* python_function() const override { return &section_; }

 private:
  PythonSection section_;
};

}  // namespace

std::unique_ptr<Target> open_function(PythonSection section, TargetFile file, DeviceChoice device,
                                      std::shared_ptr<Interpreter> interpreter) {
  return std::make_unique<PythonTarget>(std::move(section), std::move(file), device,
                                        std::move(interpreter));
}

}  // namespace kerncheck::python

namespace kerncheck {

std::shared_ptr<const CodeSection> read_python_section(const TomlValue& value,
                                                       const std::filesystem::path& folder) {
  return std::make_shared<python::PythonCode>(read_python(value, folder));
}

}  // namespace kerncheck
