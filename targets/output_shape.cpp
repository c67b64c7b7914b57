#include "targets/output_shape.hpp"

#include <cmath>

#include "core/util/text.hpp"

namespace kerncheck {

std::optional<Defect> conform_to(const std::string& name, const Tensor& declared, Tensor& got,
                                 bool loosely) {
  const auto wrong = [&](const char* kind, const std::string& summary) {
    return Defect{kind, name + summary, {}, name};
  };
  const auto seen = [&](Shape shape) {
    if (loosely) std::erase(shape, 1);
    return shape;
  };
  if (seen(got.shape) != seen(declared.shape)) {
    return wrong(kinds::kWrongShape, fmt::format(" has the shape {}, but must have {}",
                                                 bracketed(got.shape), bracketed(declared.shape)));
  }
  got.shape = declared.shape;
  const DTypeInfo& type = info(declared.dtype);
  if (got.dtype == declared.dtype) return std::nullopt;
  if (type.bits != 4)
    return wrong(kinds::kWrongShape, fmt::format(" has the dtype {}, but must have {}",
                                                 info(got.dtype).name, type.name));
  Tensor codes = Tensor::zeros(declared.dtype, declared.shape);
  for (int64_t i = 0, size = codes.size(); i < size; ++i) {
    codes.set_value(i, got.value(i));
    if (codes.value(i) == got.value(i) || std::isnan(got.value(i))) continue;
    return wrong(kinds::kWrongValue, fmt::format("{} is {}, which is outside the code range of {}",
                                                 bracketed(coordinates(got.shape, i)),
                                                 format_value(got.value(i), got.dtype), type.name));
  }
  got = std::move(codes);
  return std::nullopt;
}

}  // namespace kerncheck
