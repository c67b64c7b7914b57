#include "fuzz/recorded.hpp"

#include <algorithm>
#include <charconv>
#include <chrono>

#include "core/error.hpp"
#include "core/text.hpp"
#include "targets/packed_target.hpp"
#include "targets/python/python_target.hpp"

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
  return python::conform_to(spec.name, declared, tensor, true);
}

// A dimension that is a whole axis of some tensor takes that size. Any other takes its least value.
Dims dims_of(const Domain& domain, const Recording& recording) {
  Case known{recording.dims};
  for (const Outputs* tensors : {&recording.inputs, &recording.outputs}) {
    for (const TensorSpec& spec : domain.tensors) {
      const auto given = tensors->find(spec.name);
      if (given == tensors->end() || given->second.shape.size() != spec.shape.size()) continue;
      for (size_t axis = 0; axis < spec.shape.size(); ++axis) {
        const bool is_bytes = spec.packed.value_or(false) && axis + 1 == spec.shape.size();
        if (spec.shape[axis].kind == Syntax::Kind::name)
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

void file_under(const Domain& domain, const std::string& key, Tensor tensor, Recording& recording) {
  const bool is_before = key.ends_with(".in");
  const std::string name = key.substr(0, key.size() - (is_before ? 3 : 0));
  const auto spec = std::ranges::find(domain.tensors, name, &TensorSpec::name);
  if (spec == domain.tensors.end()) return;
  Outputs& tensors = spec->assigned && !is_before ? recording.outputs : recording.inputs;
  if (!tensors.emplace(name, std::move(tensor)).second) throw InputError("{} is given twice", key);
}

void read_argument(const Domain& domain, const std::string& argument,
                   python::Interpreter& interpreter, Recording& recording) {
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

}  // namespace

Recording read_recording(const Domain& domain, const std::vector<std::string>& arguments,
                         python::Interpreter& interpreter) {
  Recording recording;
  for (const std::string& argument : arguments)
    read_argument(domain, argument, interpreter, recording);
  return recording;
}

Case case_of(const Domain& domain, Recording recording) {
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

TargetResult judge_recording(TargetFile file, const Setup& setup,
                             const std::function<Recording(const Domain&)>& record) {
  const auto start = std::chrono::steady_clock::now();
  Assessor assessor(file, setup);
  Domain& domain = file.domain;
  domain.max_work = HUGE_VAL;
  Recording recording = record(domain);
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
  TargetResult result{.name = file.name, .device = {"none"}, .coverage = {.cases = 1}};
  assessor.introduce(test, result);
  if (!defect) defect = assessor.assess(test, outputs, true, &result.coverage);
  for (const auto& [name, size] : test.dims) result.coverage.dims[name] = {size, size};
  if (defect) {
    Finding finding{.defect = *defect,
                    .found_at = test.dims,
                    .target_name = file.name,
                    .target_file = file.path,
                    .contract = setup.contract};
    for (const Contract& looser : all_contracts()) {
      if (defect->kind != kinds::kWrongValue || !assessor.latest_miss() ||
          &looser <= &assessor.contract())
        continue;
      if (finding.meets.empty() && assessor.keeps(test, outputs, looser) == Keeping::yes)
        finding.meets = looser.name;
    }
    if (defect->kind == kinds::kWrongValue && finding.meets.empty()) finding.meets = "none";
    finding.test = std::move(test);
    result.findings.push_back(std::move(finding));
  }
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace kerncheck
