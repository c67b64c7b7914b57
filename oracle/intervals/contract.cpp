#include "oracle/intervals/contract.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/util/error.hpp"
#include "core/util/text.hpp"

namespace kerncheck {
namespace {

constexpr std::array<Contract, 4> kContracts{{
    {"exact", "only the correctly rounded result", false},
    {"standard",
     "f32 arithmetic (f64 for f64) in any order, fused or not; truncating accumulators; 4 ULP for "
     "elementary functions; one final rounding"},
    {"fast", "also fast-math intrinsics, TF32 operands and reordered scalings", true, true},
    {"storage",
     "also a rounding to the tensors' dtype after every op, and in a reduction up to 32 deep", true,
     true, true},
}};

// Enough for a tree over a block's threads, and too little for a running sum along a row.
constexpr double kNarrowTreeDepth = 32;

double unit_of(const FloatFormat& format) { return format.ulp(1) / 2; }

}  // namespace

std::span<const Contract> all_contracts() { return kContracts; }

const Contract& find_contract(std::string_view name) {
  const auto* const found = std::ranges::find(kContracts, name, &Contract::name);
  if (found == kContracts.end()) {
    throw InputError("unknown contract '{}'; the contracts are {}", name,
                     join(kContracts, ", ", &Contract::name));
  }
  return *found;
}

ErrorModel ErrorModel::for_floats(const Contract& contract, const FloatFormat& narrowest,
                                  bool all_f64) {
  const FloatFormat& usual = all_f64 ? kF64 : kF32;
  ErrorModel model{.huge = usual.max_finite(), .exp_limit = all_f64 ? 1500.0 : 300.0};
  if (!contract.rounds) {
    // Enough bits for any sum of products to be exact.
    model.mpfr_bits = all_f64 ? 4400 : 704;
    model.tiny = all_f64 ? 0x1p-1074 : 0x1p-400;
    return model;
  }
  const bool narrows = contract.in_storage && narrowest.mantissa_bits < usual.mantissa_bits;
  model.format = narrows ? &narrowest : &usual;
  model.unit = unit_of(*model.format);
  if (!all_f64) model.wider_unit = narrows ? 2 * unit_of(kF32) : 8 * unit_of(kF64);
  model.inner_unit = unit_of(usual);
  model.accumulation = 2 * model.inner_unit;
  if (narrows) {
    model.narrow_additions = kNarrowTreeDepth;
    model.narrow_unit = model.unit;
  }
  // CUDA documents at most 2 ULP from the rounded result for these functions, so 2.5 from the
  // exact.
  model.elementary = (narrows ? 4 : 8) * model.unit;
  model.near_zero = model.elementary;
  model.tiny = model.format->min_normal();
  model.huge = model.format->max_finite();
  if (contract.fast_math) {
    model.reorders = true;
    model.exp_slope = 4 * model.unit;
    if (!all_f64) {
      model.rough_tanh = 0x1p-11 * 1.01;
      model.intrinsic = 0x1p-20;
      model.operand = 2 * unit_of(kTf32);
    }
  }
  return model;
}

ErrorModel ErrorModel::adding_in(const FloatFormat& accumulator) const {
  if (accumulator.mantissa_bits > format->mantissa_bits) return *this;
  ErrorModel model = *this;
  model.format = &accumulator;
  model.unit = unit_of(accumulator);
  model.narrow_additions = HUGE_VAL;
  model.narrow_unit = model.unit;
  model.tiny = std::max(tiny, accumulator.min_normal());
  model.huge = std::min(huge, accumulator.max_finite());
  return model;
}

ErrorModel ErrorModel::for_integers(double highest) {
  return {.huge = std::max(highest, 0x1p31 - 1)};
}

}  // namespace kerncheck
