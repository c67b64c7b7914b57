#include "fuzz/kernels/recorded_tensors.hpp"

#include <algorithm>
#include <charconv>
#include <chrono>

#include "core/util/error.hpp"
#include "core/util/text.hpp"
#include "fuzz/kernels/second_judge.hpp"
#include "targets/output_shape.hpp"
#include "targets/packed_target.hpp"

namespace kerncheck {
namespace {

// NumPy saves the dtypes that it lacks as bare bytes, which are read as unsigned integers.
void take_bits_as(DType dtype, Tensor& tensor) {
  const DTypeInfo& given = info(tensor.dtype);
  const DTypeInfo& type = info(dtype);
  if (given.format || given.is_signed || given.bytes() != type.bytes() ||
      (!type.format && type.bits != 4) || type.bits > 16)
    return;
  if (type.bits == 4 && std::ranges::any_of(tensor.bytes, [](uint8_t byte) { return byte > 15; }))
    return;
  tensor.dtype = dtype;
}

std::optional<Defect> adopt(const TensorSpec& spec, const Tensor& declared, Tensor& tensor) {
  if (spec.packed.value_or(false) && !declared.shape.empty()) {
    Shape bytes = declared.shape;
    bytes.back() = (bytes.back() + 1) / 2;
    if (tensor.dtype == DType::u8 && tensor.shape == bytes)
      tensor = unpacked(tensor, spec.dtype, declared.shape);
  }
  take_bits_as(spec.dtype, tensor);
  return conform_to(spec.name, declared, tensor, true);
}

// A dimension that is a whole axis of some tensor takes that size. Any other takes its least value.
Dims dims_of(const Domain& domain, const RecordedTensors& recording) {
  Case known{recording.dims};
  for (const Outputs* tensors : {&recording.inputs, &recording.outputs}) {
    for (const TensorSpec& spec : domain.tensors) {
      const auto given = tensors->find(spec.name);
      if (given == tensors->end() || given->second.shape.size() != spec.shape.size()) continue;
      for (size_t axis = 0; axis < spec.shape.size(); ++axis) {
        const bool is_bytes = spec.packed.value_or(false) && axis + 1 == spec.shape.size();
        if (spec.shape[axis].kind == SyntaxNode::Kind::name)
          known.dims.try_emplace(spec.shape[axis].text,
                                 given->second.shape[axis] * (is_bytes ? 2 : 1));
      }
    }
  }
  for (const DimSpec& dim : domain.dims) {
    if (!known.dims.contains(dim.name)) known.dims[dim.name] = dim.values(known)[0];
  }
  return known.dims;
}

void file_under(const Domain& domain, const std::string& key, Tensor tensor,
                RecordedTensors& recording) {
  const bool is_before = key.ends_with(".in");
  const std::string name = key.substr(0, key.size() - (is_before ? 3 : 0));
  const auto spec = std::ranges::find(domain.tensors, name, &TensorSpec::name);
  if (spec == domain.tensors.end()) return;
  Outputs& tensors = spec->assigned && !is_before ? recording.outputs : recording.inputs;
  if (!tensors.emplace(name, std::move(tensor)).second) throw InputError("{} is given twice", key);
}

void read_argument(const Domain& domain, const std::string& argument,
                   python::Interpreter& interpreter, RecordedTensors& recording) {
  const size_t equals = std::filesystem::exists(argument) ? std::string::npos : argument.find('=');
  const std::string key = equals == std::string::npos ? "" : argument.substr(0, equals);
  const std::string value = argument.substr(equals + 1);
  if (std::ranges::count(domain.dims, key, &DimSpec::name) > 0) {
    const auto [end, error] =
        std::from_chars(value.data(), value.data() + value.size(), recording.dims[key]);
    if (error != std::errc{} || *end != '\0')
      throw InputError("{} is a dimension, and takes a whole number, not '{}'", key, value);
    return;
  }
  const auto is_it = [&](const TensorSpec& spec) {
    return key == spec.name || key == spec.name + ".in";
  };
  if (!key.empty() && std::ranges::none_of(domain.tensors, is_it)) {
    throw InputError("the target has no tensor '{}'; it has {}", key,
                     join(domain.tensors, ", ", &TensorSpec::name));
  }
  Outputs arrays = interpreter.read_arrays(value);
  if (key.empty()) {
    if (arrays.contains("")) throw InputError("say which tensor {0} holds, as in x={0}", value);
    for (auto& [name, tensor] : arrays) file_under(domain, name, std::move(tensor), recording);
    return;
  }
  const auto own = arrays.size() == 1 ? arrays.begin() : arrays.find(key);
  if (own == arrays.end())
    throw InputError("{} has no array '{}'; it has {}", value, key,
                     join(arrays, ", ", &Outputs::value_type::first));
  file_under(domain, key, std::move(own->second), recording);
}

// No kernel is at hand to run on fresh inputs, so a suspect error is a doubt and no finding. Given
// inputs need not be tame either, so it counts only where the intervals say very little.
void take_second_look(OutputChecker& checker, const Domain& domain, const Case& test,
                      const Outputs& outputs, TargetResult& result) {
  constexpr double kVeryWide = 0.01;
  const std::map<std::string, double>& sensitivities = checker.latest_sensitivities();
  std::set<std::string> open = open_outputs(outputs, sensitivities);
  std::erase_if(open, [&](const std::string& name) { return sensitivities.at(name) < kVeryWide; });
  const NoiseComparisons comparisons =
      open.empty() ? NoiseComparisons{}
                   : checker.compare_with_noise(test, outputs, open, checker.contract());
  record_power(domain, test, sensitivities, comparisons, result.coverage);
  for (const auto& [name, comparison] : comparisons) {
    if (!comparison.is_suspect()) continue;
    result.add_doubt(describe(name, outputs.at(name), comparison).summary +
                     ". That is within its wide bounds, and one set of inputs cannot confirm it");
  }
}

// See Finding::meets.
std::string contract_met(OutputChecker& checker, const Defect& defect, const Case& test,
                         const Outputs& outputs) {
  for (const Contract& looser : all_contracts()) {
    if (defect.judge == Judge::none || &looser <= &checker.contract() ||
        checker.keeps(test, outputs, looser) == Compliance::no)
      continue;
    return checker.explains(looser, defect, test, outputs) ? std::string(looser.name) : "";
  }
  return "none";
}

}  // namespace

RecordedTensors read_recording(const Domain& domain, const std::vector<std::string>& arguments,
                               python::Interpreter& interpreter) {
  RecordedTensors recording;
  for (const std::string& argument : arguments)
    read_argument(domain, argument, interpreter, recording);
  return recording;
}

Case case_of(const Domain& domain, RecordedTensors recording) {
  const auto needs = [&](const TensorSpec& spec) {
    return spec.read && !spec.init && (domain.tracer || domain.graph.reads(spec.name));
  };
  for (const TensorSpec& spec : domain.tensors) {
    if (needs(spec) && !recording.inputs.contains(spec.name)) {
      throw InputError("the input {0} is missing; give it as {0}{1}=FILE", spec.name,
                       spec.assigned ? ".in" : "");
    }
  }
  Case test = domain.shaped(dims_of(domain, recording));
  for (const TensorSpec& spec : domain.tensors) {
    Tensor& tensor = test.tensors.at(spec.name).tensor;
    if (const auto given = recording.inputs.find(spec.name); given != recording.inputs.end()) {
      if (const auto misfit = adopt(spec, tensor, given->second)) {
        throw InputError("the input {}{}{}", misfit->summary, test.dims.empty() ? "" : ", with ",
                         describe(test.dims));
      }
      tensor = std::move(given->second);
    } else if (spec.init) {
      tensor = Tensor::zeros(tensor.dtype, tensor.shape);
      for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_value(i, *spec.init);
    }
  }
  return test;
}

TargetResult judge_recording(TargetFile file, const TargetOptions& options,
                             const std::function<RecordedTensors(const Domain&)>& record) {
  const auto start = std::chrono::steady_clock::now();
  OutputChecker checker(file, options);
  Domain& domain = file.domain;
  domain.max_work = HUGE_VAL;
  RecordedTensors recording = record(domain);
  recording.dims = dims_of(domain, recording);
  Outputs outputs = std::move(recording.outputs);
  Case test = case_of(domain, std::move(recording));
  std::optional<Defect> defect;
  for (const TensorSpec& spec : domain.tensors) {
    if (spec.assigned && !outputs.contains(spec.name))
      throw InputError("the output {0} is missing; give it as {0}=FILE", spec.name);
    if (spec.assigned && !defect)
      defect = adopt(spec, test.tensors.at(spec.name).tensor, outputs.at(spec.name));
  }
  TargetResult result{.name = file.name, .device = {DeviceInfo::kNone}, .coverage = {.cases = 1}};
  checker.introduce(test, result);
  if (!defect) defect = checker.check(test, outputs, true, &result.coverage, true);
  if (!defect) take_second_look(checker, domain, test, outputs, result);
  for (const auto& [name, size] : test.dims) result.coverage.dims[name] = {size, size};
  if (defect) {
    Finding finding{.defect = *defect,
                    .found_at = test.dims,
                    .target_name = file.name,
                    .target_file = file.path,
                    .contract = options.contract};
    if (defect->kind == kinds::kWrongValue)
      finding.meets = contract_met(checker, *defect, test, outputs);
    finding.test = std::move(test);
    result.findings.push_back(std::move(finding));
  }
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace kerncheck
