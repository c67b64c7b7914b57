#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kerncheck::ptx {

/// One word, number, string or punctuation mark of PTX text. Its `text` points into that text.
struct Token {
  /// A `dotted` token is a directive or a modifier, such as `.entry` or `.f32`.
  enum class Kind : uint8_t { word, dotted, number, string, punctuation, end };

  Kind kind = Kind::end;
  std::string_view text;  ///< Without the dot or the quotes.
  int line = 1;
};

/// Cuts PTX text into tokens for the parser, with one token of lookahead. The text must outlive the
/// lexer. An unexpected token throws InputError, with the line.
class Lexer {
 public:
  Lexer(std::string_view text, std::string name);

  [[nodiscard]] const Token& peek() const { return token_; }
  [[nodiscard]] bool at(Token::Kind kind) const { return token_.kind == kind; }
  [[nodiscard]] bool at(char punctuation) const;
  Token next();
  bool accept(char punctuation);
  void expect(char punctuation);
  std::string_view expect(Token::Kind kind, std::string_view what);
  [[noreturn]] void fail(std::string_view expected) const;

 private:
  void skip_blanks();
  void scan();

  std::string_view text_;
  std::string name_;
  size_t at_ = 0;
  int line_ = 1;
  Token token_;
};

}  // namespace kerncheck::ptx
