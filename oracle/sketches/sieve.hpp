#pragma once

#include <functional>

#include "oracle/sketches/sketch.hpp"
#include "oracle/verdicts.hpp"

namespace kerncheck::oracle {

/// Enters in `verdicts` each element that the sketch surely accepts, and in its turn leaves each
/// other one to `judge`. `got` is f32, f16 or bf16.
void sieve(Sketch& sketch, const Tensor& got, const Arithmetic& rules, bool measures,
           Verdicts& verdicts, const std::function<void(int64_t position)>& judge);

}  // namespace kerncheck::oracle
