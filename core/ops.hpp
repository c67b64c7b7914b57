#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "core/shape.hpp"

namespace kerncheck {

struct AttributeDef {
  enum class Kind : uint8_t { integer, real, integers, word };

  std::string_view name;
  Kind kind = Kind::integer;
  std::vector<std::string_view> words;  ///< For a word: its values. It is held as an index here.
};

/// A node's attributes, evaluated for one case.
struct Attributes {
  std::map<std::string_view, std::vector<double>> values;

  [[nodiscard]] double real(std::string_view name, double otherwise) const;
  [[nodiscard]] int64_t integer(std::string_view name, int64_t otherwise) const;
  [[nodiscard]] bool flag(std::string_view name) const { return integer(name, 0) != 0; }
  [[nodiscard]] std::vector<int64_t> integers(std::string_view name) const;
  /// `axis`, which is the last by default and counts from the end if negative.
  [[nodiscard]] size_t axis(size_t rank) const;
};

/// A primitive. It has either a shape rule, or the index map that defines it as data movement.
struct OpDef {
  std::string_view name;
  size_t min_inputs = 1;
  size_t max_inputs = 1;
  std::vector<AttributeDef> attributes;
  Shape (*shape)(std::span<const Shape>, const Attributes&) = nullptr;
  IndexMap (*movement)(const Shape&, const Attributes&) = nullptr;
};

const std::vector<OpDef>& all_ops();
/// Throws InputError if there is none.
const OpDef& find_op(std::string_view name);

/// The operands of a matmul, by NumPy's rules: [batch..., m, k] times [batch..., k, n].
struct MatmulShape {
  Shape left_batch, right_batch, batch, result;
  int64_t m = 1, k = 1, n = 1;

  MatmulShape(const Shape& left, const Shape& right);
};

}  // namespace kerncheck
