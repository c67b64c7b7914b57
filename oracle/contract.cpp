#include "oracle/contract.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.hpp"
#include "core/text.hpp"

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

Arithmetic Arithmetic::for_floats(const Contract& contract, const FloatFormat& narrowest,
                                  bool all_f64) {
  const FloatFormat& usual = all_f64 ? kF64 : kF32;
  Arithmetic terms{.huge = usual.max_finite(), .exp_limit = all_f64 ? 1500.0 : 300.0};
  if (!contract.rounds) {
    // Enough bits for any sum of products to be exact.
    terms.mpfr_bits = all_f64 ? 4400 : 704;
    terms.tiny = all_f64 ? 0x1p-1074 : 0x1p-400;
    return terms;
  }
  const bool narrows = contract.in_storage && narrowest.mantissa_bits < usual.mantissa_bits;
  terms.format = narrows ? &narrowest : &usual;
  terms.unit = unit_of(*terms.format);
  if (!all_f64) terms.wider_unit = narrows ? 2 * unit_of(kF32) : 8 * unit_of(kF64);
  terms.inner_unit = unit_of(usual);
  terms.accumulation = 2 * terms.inner_unit;
  if (narrows) {
    terms.narrow_additions = kNarrowTreeDepth;
    terms.narrow_unit = terms.unit;
  }
  // CUDA documents at most 2 ULP from the rounded result for these functions, so 2.5 from the
  // exact.
  terms.elementary = (narrows ? 4 : 8) * terms.unit;
  terms.near_zero = terms.elementary;
  terms.tiny = terms.format->min_normal();
  terms.huge = terms.format->max_finite();
  if (contract.fast_math) {
    terms.reorders = true;
    terms.exp_slope = 4 * terms.unit;
    if (!all_f64) {
      terms.rough_tanh = 0x1p-11 * 1.01;
      terms.intrinsic = 0x1p-20;
      terms.operand = 2 * unit_of(kTf32);
    }
  }
  return terms;
}

Arithmetic Arithmetic::adding_in(const FloatFormat& accumulator) const {
  if (accumulator.mantissa_bits > format->mantissa_bits) return *this;
  Arithmetic terms = *this;
  terms.format = &accumulator;
  terms.unit = unit_of(accumulator);
  terms.narrow_additions = HUGE_VAL;
  terms.narrow_unit = terms.unit;
  terms.tiny = std::max(tiny, accumulator.min_normal());
  terms.huge = std::min(huge, accumulator.max_finite());
  return terms;
}

Arithmetic Arithmetic::for_integers(double highest) {
  return {.huge = std::max(highest, 0x1p31 - 1)};
}

}  // namespace kerncheck
