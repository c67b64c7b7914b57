#include "ptx/parse/lexer.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "core/util/error.hpp"

namespace kerncheck::ptx {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool continues_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) || c == '_' || c == '$';
}

}  // namespace

Lexer::Lexer(std::string_view text, std::string name) : text_(text), name_(std::move(name)) {
  if (text_.starts_with("\xEF\xBB\xBF")) at_ = 3;
  scan();
}

bool Lexer::at(char punctuation) const {
  return at(Token::Kind::punctuation) && token_.text[0] == punctuation;
}

Token Lexer::next() {
  if (at(Token::Kind::end)) fail("more");
  const Token token = token_;
  scan();
  return token;
}

bool Lexer::accept(char punctuation) {
  if (!at(punctuation)) return false;
  scan();
  return true;
}

void Lexer::expect(char punctuation) {
  if (!accept(punctuation)) fail(fmt::format("'{}'", punctuation));
}

std::string_view Lexer::expect(Token::Kind kind, std::string_view what) {
  if (!at(kind)) fail(what);
  return next().text;
}

void Lexer::fail(std::string_view expected) const {
  throw InputError("{}:{}: expected {}, found {}", name_, token_.line, expected,
                   at(Token::Kind::end) ? "the end of the file"
                                        : fmt::format("'{}'", token_.text.substr(0, 40)));
}

void Lexer::skip_blanks() {
  while (at_ < text_.size()) {
    const std::string_view rest = text_.substr(at_);
    size_t length = 1;
    if (rest.starts_with("//")) {
      length = std::min(rest.find('\n'), rest.size());
    } else if (rest.starts_with("/*")) {
      length = std::min(rest.find("*/", 2), rest.size() - 2) + 2;
    } else if (!std::isspace(static_cast<unsigned char>(rest[0]))) {
      return;
    }
    line_ += static_cast<int>(std::ranges::count(rest.substr(0, length), '\n'));
    at_ += length;
  }
}

void Lexer::scan() {
  using enum Token::Kind;
  skip_blanks();
  const std::string_view rest = text_.substr(at_);
  const auto character = [&](size_t i) { return i < rest.size() ? rest[i] : '\0'; };
  size_t length = 1;
  const auto extend_word = [&] {
    while (continues_word(character(length))) ++length;
  };
  if (rest.empty()) {
    token_ = {end, rest, line_};
    return;
  }
  if (rest[0] == '"') {
    while (length < rest.size() && rest[length] != '"') length += rest[length] == '\\' ? 2 : 1;
    token_ = {string, rest.substr(1, length - 1), line_};
    length = std::min(length + 1, rest.size());
  } else if (rest[0] == '.' && continues_word(character(1))) {
    for (extend_word(); rest.substr(length).starts_with("::"); extend_word()) length += 2;
    token_ = {dotted, rest.substr(1, length - 1), line_};
  } else if (is_digit(rest[0])) {
    const bool decimal = rest[0] != '0' || character(1) == '.';
    const auto goes_on = [&] {
      const bool sign = character(length) == '-' || character(length) == '+';
      return character(length) == '.' || (decimal && sign && (rest[length - 1] | 32) == 'e');
    };
    for (extend_word(); goes_on(); extend_word()) ++length;
    token_ = {number, rest.substr(0, length), line_};
  } else if (continues_word(rest[0]) || rest[0] == '%') {
    extend_word();
    token_ = {word, rest.substr(0, length), line_};
  } else {
    token_ = {punctuation, rest.substr(0, 1), line_};
  }
  at_ += length;
}

}  // namespace kerncheck::ptx
