#include "targets/native/unary_function.hpp"

#include <bit>

#include "core/util/error.hpp"
#include "core/util/text.hpp"
#include "targets/file/toml_value.hpp"

namespace kerncheck::native {

UnaryFunction::UnaryFunction(const UnaryOptions& options) {
  const size_t colon = options.function.rfind(':');
  if (colon == std::string::npos || !is_identifier(options.function.substr(colon + 1))) {
    throw InputError("expected LIBRARY:SYMBOL, as in libm.so.6:expf, not '{}'", options.function);
  }
  std::string library = options.function.substr(0, colon);
  if (library.find('/') != std::string::npos || std::filesystem::exists(library))
    library = std::filesystem::absolute(library);
  const std::string symbol = options.function.substr(colon + 1);
  const DTypeInfo& type = info(parse_dtype(options.dtype));
  if (!type.format || type.bits > 32 || type.bits < 8)
    throw InputError("sweep takes a floating-point dtype of 8 to 32 bits, not {}", type.name);
  takes_float_ = type.dtype == DType::f32 || (type.dtype == DType::f16 && !options.as_bits);
  std::string in_c = fmt::format("uint{}_t", type.bits);
  if (takes_float_) in_c = type.dtype == DType::f32 ? "float" : "_Float16";
  section_ = {library, symbol, fmt::format("{0} ({0})", in_c)};
  target_file_ =
      fmt::format(R"toml(spec = {0}

[tensors]
x = {{ dtype = "{1}", shape = [] }}
y = {{ dtype = "{1}", shape = [] }}

[native]
library = {2}
function = "{3}"
signature = "{4}"
args = ["x"]
returns = "y"
)toml",
                  in_quotes("y = " + options.op + (is_identifier(options.op) ? "(x)" : "")),
                  type.name, in_quotes(library), symbol, section_.signature);
}

std::function<uint32_t(uint32_t)> UnaryFunction::load() const {
  void* address = load_function(section_);
  if (!takes_float_) return reinterpret_cast<uint32_t (*)(uint32_t)>(address);
  // An f16 lies in the low half of a float's register.
  return [function = reinterpret_cast<float (*)(float)>(address)](uint32_t bits) {
    return std::bit_cast<uint32_t>(function(std::bit_cast<float>(bits)));
  };
}

}  // namespace kerncheck::native
