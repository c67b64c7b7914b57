#include "oracle/numbers/number.hpp"

namespace kerncheck::oracle {

double apply_plainly(Function function, double x) {
  switch (function) {
    case Function::exp:
      return std::exp(x);
    case Function::expm1:
      return std::expm1(x);
    case Function::log:
      return std::log(x);
    case Function::log1p:
      return std::log1p(x);
    case Function::sin:
      return std::sin(x);
    case Function::cos:
      return std::cos(x);
    case Function::tanh:
      return std::tanh(x);
    case Function::erf:
      return std::erf(x);
    case Function::erfc:
      return std::erfc(x);
    case Function::sqrt:
      break;
  }
  return std::sqrt(std::max(x, 0.0));
}

}  // namespace kerncheck::oracle
