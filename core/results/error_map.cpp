#include "core/results/error_map.hpp"

#include "core/util/error.hpp"

namespace kerncheck {

void ErrorMap::mark(const Shape& whole, int64_t position) {
  if (wrong.empty()) {
    shape = whole;
    wrong.resize(rows() * columns());
  }
  const int64_t row = position / width() * rows() / height();
  ++wrong[row * columns() + position % width() * columns() / width()];
}

void ErrorMap::require_sound() const {
  if (wrong.empty()) return;
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 1; }) ||
      std::ssize(wrong) != rows() * columns())
    throw InputError("the map of errors does not fit the shape {}", bracketed(shape));
}

}  // namespace kerncheck
