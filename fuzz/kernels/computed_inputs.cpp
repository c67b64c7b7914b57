#include "fuzz/kernels/computed_inputs.hpp"

#include <numeric>

#include "core/util/error.hpp"
#include "core/util/text.hpp"
#include "oracle/judge/oracle.hpp"
#include "targets/wrapped_target.hpp"

namespace kerncheck {
namespace {

// The graph's one output, broadcast to the shape of the tensor that `spec` declares.
Tensor compute(const Graph& graph, const TensorSpec& spec, DType dtype, Case test) {
  const Shape shape = test.tensors.at(spec.name).tensor.shape;
  const Shape own = bind_inputs(graph, test).shapes[graph.outputs.at(TensorSpec::kComputed)];
  test.tensors[TensorSpec::kComputed] = {{dtype, own}, {0, dense_strides(own)}};
  const Tensor values = Oracle(graph, all_contracts()[0]).exact_values(test, TensorSpec::kComputed);
  if (own == shape || (own.size() > shape.size() && values.size() == element_count(shape)))
    return {dtype, shape, values.bytes};
  Strides strides(shape.size());
  const Strides dense = dense_strides(own);
  for (size_t back = 1; back <= own.size(); ++back) {
    const int64_t size = own[own.size() - back];
    if (back > shape.size() || (size != 1 && size != shape[shape.size() - back]))
      throw InputError("{}: {} has the shape {}, and its expression gives {}", spec.where,
                       spec.name, bracketed(shape), bracketed(own));
    strides[shape.size() - back] = size == 1 ? 0 : dense[own.size() - back];
  }
  Tensor result = Tensor::zeros(dtype, shape);
  for (int64_t i = 0, size = result.size(); i < size; ++i) {
    const auto place = coordinates(shape, i);
    result.set_bits(i, values.bits(std::inner_product(place.begin(), place.end(), strides.begin(),
                                                      int64_t{0})));
  }
  return result;
}

// A NaN spoils any arithmetic, and the extremes win any comparison that ignores a NaN.
double garbage_at(int64_t position, const DTypeInfo& type) {
  return std::array{type.format ? std::nan("") : type.highest(), type.highest(),
                    type.lowest()}[position % 3];
}

class GarbageTarget : public WrappedTarget {
 public:
  using WrappedTarget::WrappedTarget;

  Outcome run(const Case& test, int patience) override {
    given_ = with_garbage(file().domain, test);
    return cleaned(inner_->run(given_, patience), test);
  }

  std::optional<Outcome> relaunch(const Case& test, int patience) override {
    std::optional<Outcome> outcome = inner_->relaunch(given_, patience);
    return outcome ? cleaned(std::move(*outcome), test) : outcome;
  }

 private:
  // Garbage that is still in its place in a tensor that is updated is no result.
  [[nodiscard]] Outcome cleaned(Outcome outcome, const Case& test) const {
    std::vector<std::string> spoilt;
    for (const auto& [name, slice] : test.tensors) {
      const Tensor &plain = slice.tensor, &given = given_.tensors.at(name).tensor;
      if (plain == given) continue;
      spoilt.push_back(name);
      const auto output = outcome.outputs.find(name);
      for (int64_t i = 0; output != outcome.outputs.end() && i < plain.size(); ++i) {
        if (output->second.bits(i) == given.bits(i)) output->second.set_bits(i, plain.bits(i));
      }
    }
    if (outcome.hint.empty() && !spoilt.empty())
      outcome.hint = fmt::format(
          "where `valid` is 0, {} held NaNs and huge values in place of those shown; they must not "
          "reach a result",
          join(spoilt, " and "));
    return outcome;
  }

  Case given_;
};

}  // namespace

void derive_by_oracle(Domain& domain) {
  if (std::ranges::none_of(domain.tensors,
                           [](const TensorSpec& spec) { return spec.from != nullptr; }))
    return;
  domain.derive = [tensors = domain.tensors](Case& test) {
    for (const TensorSpec& spec : tensors) {
      if (!spec.from) continue;
      test.tensors.at(spec.name).tensor = compute(*spec.from, spec, spec.dtype, test);
      test.tensors.at(spec.name).regime.clear();
    }
  };
}

Case with_garbage(const Domain& domain, Case test) {
  std::map<std::string, Tensor> masks;
  for (const TensorSpec& spec : domain.tensors) {
    if (spec.valid) masks[spec.name] = compute(*spec.valid, spec, DType::f32, test);
  }
  for (const auto& [name, valid] : masks) {
    Tensor& tensor = test.tensors.at(name).tensor;
    for (int64_t i = 0, size = tensor.size(); i < size; ++i) {
      if (valid.value(i) == 0) tensor.set_value(i, garbage_at(i, info(tensor.dtype)));
    }
  }
  return test;
}

std::unique_ptr<Target> with_garbage(std::unique_ptr<Target> inner) {
  TargetFile file = inner->file();
  if (std::ranges::none_of(file.domain.tensors,
                           [](const TensorSpec& spec) { return spec.valid != nullptr; }))
    return inner;
  return std::make_unique<GarbageTarget>(std::move(file), std::move(inner));
}

}  // namespace kerncheck
