#pragma once

// Parses the expressions of specs and formulas into syntax trees.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kerncheck {

/// A parsed expression. Specs and the arithmetic over dimensions share this one grammar.
struct SyntaxNode {
  /// The form of an expression, which says what `text` and `children` hold.
  enum class Kind : uint8_t {
    number,
    name,       ///< May hold a dot, as in `x.stride`.
    string,     ///< "tanh"
    list,       ///< [a, b]
    call,       ///< text(children); operators are calls too, with `text` such as "+".
    keyword,    ///< text=children[0]
    subscript,  ///< children[0][children[1], ...]
    range,      ///< start:stop:step, with `omitted` for the parts left out.
    omitted,
  };

  Kind kind = Kind::omitted;
  std::string text;
  double real = 0;
  std::optional<int64_t> integer;  ///< Set when a number is written as an integer.
  std::vector<SyntaxNode> children;

  static SyntaxNode of(int64_t value);
  static SyntaxNode of(double value);
};

/// An expression may have this many tokens, which also bounds how deep it nests.
inline constexpr int kMaxExpressionTokens = 512;

/// Throws InputError, with the column, if `text` is not one whole expression.
SyntaxNode parse_expression(std::string_view text);

bool is_identifier(std::string_view text);

}  // namespace kerncheck
