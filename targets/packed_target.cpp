#include "targets/packed_target.hpp"

#include <set>

#include "core/util/error.hpp"
#include "targets/kinds.hpp"
#include "targets/wrapped_target.hpp"

namespace kerncheck {
namespace {

// A row of odd length ends in half a byte of padding.
int64_t byte_of(int64_t position, int64_t length) {
  return position / length * ((length + 1) / 2) + position % length / 2;
}

int shift_of(int64_t position, int64_t length) { return position % length % 2 == 0 ? 0 : 4; }

class PackedTarget : public WrappedTarget {
 public:
  PackedTarget(TargetFile file, std::set<std::string> names, std::unique_ptr<Target> inner)
      : WrappedTarget(std::move(file), std::move(inner)), names_(std::move(names)) {}

  [[nodiscard]] std::optional<std::string> refuse(const Case& test) const override {
    return inner_->refuse(packed(test));
  }
  [[nodiscard]] std::string specialisation(const Case& test) const override {
    return inner_->specialisation(packed(test));
  }

  Outcome run(const Case& test, int patience) override {
    latest_ = packed(test);
    return with_unpacked_outputs(inner_->run(latest_, patience), test);
  }

  std::optional<Outcome> relaunch(const Case& test, int patience) override {
    std::optional<Outcome> outcome = inner_->relaunch(latest_, patience);
    return outcome ? with_unpacked_outputs(std::move(*outcome), test) : outcome;
  }

  [[nodiscard]] Site writer_of(const std::string& output, int64_t position) const override {
    return inner_->writer_of(
        output, names_.contains(output) ? byte_of(position, lengths_.at(output)) : position);
  }

 private:
  Outcome with_unpacked_outputs(Outcome outcome, const Case& test) {
    for (auto& [name, tensor] : outcome.outputs) {
      if (!names_.contains(name)) continue;
      const Tensor& declared = test.tensors.at(name).tensor;
      lengths_[name] = declared.shape.back();
      tensor = unpacked(tensor, declared.dtype, declared.shape);
    }
    return outcome;
  }

  [[nodiscard]] Case packed(Case test) const {
    for (const std::string& name : names_) {
      TensorSlice& slice = test.tensors.at(name);
      const Tensor& nibbles = slice.tensor;
      if (nibbles.shape.empty()) throw InputError("{} is a scalar, and cannot be packed", name);
      const int64_t length = nibbles.shape.back();
      Tensor bytes{DType::u8, nibbles.shape};
      bytes.shape.back() = (length + 1) / 2;
      if (!nibbles.bytes.empty()) bytes.bytes.resize(bytes.size());
      for (int64_t i = 0; const uint8_t nibble : nibbles.bytes) {
        bytes.bytes[byte_of(i, length)] |= (nibble & 15) << shift_of(i, length);
        ++i;
      }
      slice.layout.strides = dense_strides(bytes.shape);
      slice.tensor = std::move(bytes);
    }
    return test;
  }

  std::set<std::string> names_;

  Case latest_;
  std::map<std::string, int64_t> lengths_;
};

}  // namespace

Tensor unpacked(const Tensor& bytes, DType dtype, const Shape& shape) {
  Tensor result = Tensor::zeros(dtype, shape);
  for (int64_t i = 0; uint8_t& nibble : result.bytes) {
    nibble = bytes.bytes[byte_of(i, shape.back())] >> shift_of(i, shape.back()) & 15;
    ++i;
  }
  return result;
}

std::unique_ptr<Target> open_packed(
    TargetFile file, const std::function<std::unique_ptr<Target>(TargetFile)>& open) {
  // NumPy and JAX have dtypes that keep one such element to a byte.
  const PythonSection* function = file.code->python_function();
  const bool by_default = !function || function->arrays == "torch";
  TargetFile seen = file;
  std::set<std::string> names;
  for (TensorSpec& spec : seen.domain.tensors) {
    if (info(spec.dtype).bits != 4 || !spec.packed.value_or(by_default)) continue;
    if (spec.strides != StrideKind::contiguous)
      throw InputError("{}: {} is packed, so it must be contiguous", spec.where, spec.name);
    spec.dtype = DType::u8;
    names.insert(spec.name);
  }
  std::unique_ptr<Target> inner = open(std::move(seen));
  if (names.empty()) return inner;
  return std::make_unique<PackedTarget>(std::move(file), std::move(names), std::move(inner));
}

}  // namespace kerncheck
