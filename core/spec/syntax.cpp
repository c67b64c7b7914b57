#include "core/spec/syntax.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <utility>

#include "core/util/error.hpp"

namespace kerncheck {
namespace {

using Kind = SyntaxNode::Kind;

constexpr std::string_view kNoBreakSpace = "\xC2\xA0";  // As pasted from a web page.

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_'; }

SyntaxNode node(Kind kind, std::string_view text, std::vector<SyntaxNode> children = {}) {
  return {.kind = kind, .text = std::string(text), .children = std::move(children)};
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  SyntaxNode whole() {
    SyntaxNode result = comparison();
    if (peek() != '\0' || at_ < text_.size()) fail("an operator");
    return result;
  }

 private:
  [[noreturn]] void fail(std::string_view expected) const {
    if (at_ >= text_.size()) throw InputError("expected {} at the end of '{}'", expected, text_);
    throw InputError("expected {} at column {} of '{}'", expected, at_ + 1, text_);
  }

  char peek() {
    for (; at_ < text_.size(); ++at_) {
      if (text_.substr(at_).starts_with(kNoBreakSpace)) {
        ++at_;
      } else if (!std::isspace(static_cast<unsigned char>(text_[at_]))) {
        break;
      }
    }
    return at_ < text_.size() ? text_[at_] : '\0';
  }

  void advance(size_t length) {
    if (++tokens_ > kMaxExpressionTokens) {
      throw InputError("an expression may have at most {} tokens", kMaxExpressionTokens);
    }
    at_ += length;
  }

  bool accept(char c) {
    if (peek() != c) return false;
    advance(1);
    return true;
  }

  void expect(char c) {
    if (!accept(c)) fail(fmt::format("'{}'", c));
  }

  SyntaxNode chain(std::string_view operators, SyntaxNode (Parser::*operand)()) {
    SyntaxNode left = (this->*operand)();
    while (operators.find(peek()) != std::string_view::npos) {
      SyntaxNode call = node(Kind::call, text_.substr(at_, 1));
      advance(1);
      if (call.text == "*" && peek() == '*')
        fail("a value (write square(x) or pow(x, y) for a power)");
      if (call.text == "/" && peek() == '/') fail("a value (write / or cdiv(a, b) in place of //)");
      call.children.push_back(std::move(left));
      call.children.push_back((this->*operand)());
      left = std::move(call);
    }
    return left;
  }

  SyntaxNode comparison() {
    SyntaxNode left = sum();
    peek();
    for (const std::string_view sign : {"<=", ">=", "==", "!=", "<", ">"}) {
      if (!text_.substr(at_).starts_with(sign)) continue;
      advance(sign.size());
      return node(Kind::call, sign, {std::move(left), sum()});
    }
    return left;
  }

  SyntaxNode sum() { return chain("+-", &Parser::product); }
  SyntaxNode product() { return chain("*/%@", &Parser::unary); }

  SyntaxNode unary() {
    if (accept('-')) return node(Kind::call, "-", {unary()});
    if (accept('+')) return unary();
    SyntaxNode result = primary();
    while (accept('[')) {
      std::vector<SyntaxNode> parts = items(']', &Parser::subscript_item);
      parts.insert(parts.begin(), std::move(result));
      result = node(Kind::subscript, "", std::move(parts));
    }
    return result;
  }

  SyntaxNode primary() {
    const char first = peek();
    if (accept('(')) {
      SyntaxNode inner = comparison();
      expect(')');
      return inner;
    }
    if (accept('[')) return node(Kind::list, "", items(']', &Parser::sum));
    if (first == '"' || first == '\'') return quoted(first);
    if (is_digit(first) || first == '.') return number();
    if (!is_word_character(first)) fail("a value");
    size_t end = at_;
    while (end < text_.size() && (is_word_character(text_[end]) || text_[end] == '.')) ++end;
    const std::string_view word = text_.substr(at_, end - at_);
    advance(word.size());
    if (accept('(')) return node(Kind::call, word, items(')', &Parser::argument));
    return node(Kind::name, word);
  }

  SyntaxNode quoted(char quote) {
    const size_t end = text_.find(quote, at_ + 1);
    if (end == std::string_view::npos) fail("a closed string");
    SyntaxNode result = node(Kind::string, text_.substr(at_ + 1, end - at_ - 1));
    advance(end + 1 - at_);
    return result;
  }

  SyntaxNode number() {
    const char* begin = text_.data() + at_;
    const char* limit = text_.data() + text_.size();
    SyntaxNode result = node(Kind::number, "");
    auto [end, error] = std::from_chars(begin, limit, result.real);
    if (error != std::errc{}) fail("a number");
    int64_t integer = 0;
    if (const auto whole = std::from_chars(begin, limit, integer);
        whole.ec == std::errc{} && whole.ptr == end) {
      result.integer = integer;
    } else if (end < limit && *end == 'f') {
      ++end;  // As copied from C: 0.5f.
    }
    result.text.assign(begin, end);
    advance(result.text.size());
    return result;
  }

  std::vector<SyntaxNode> items(char close, SyntaxNode (Parser::*item)()) {
    std::vector<SyntaxNode> result;
    while (!accept(close)) {
      result.push_back((this->*item)());
      if (peek() != close && !accept(',')) fail(fmt::format("',' or '{}'", close));
    }
    return result;
  }

  SyntaxNode argument() {
    SyntaxNode value = comparison();
    if (value.kind == Kind::name && accept('='))
      return node(Kind::keyword, value.text, {comparison()});
    return value;
  }

  SyntaxNode subscript_item() {
    const auto part = [this] {
      return peek() == ':' || peek() == ',' || peek() == ']' ? SyntaxNode{} : sum();
    };
    SyntaxNode first = part();
    if (!accept(':')) return first;
    SyntaxNode range = node(Kind::range, "", {std::move(first)});
    range.children.push_back(part());
    range.children.push_back(accept(':') ? part() : SyntaxNode{});
    return range;
  }

  std::string_view text_;
  size_t at_ = 0;
  int tokens_ = 0;
};

}  // namespace

SyntaxNode SyntaxNode::of(int64_t value) {
  return {Kind::number, std::to_string(value), static_cast<double>(value), value};
}

SyntaxNode SyntaxNode::of(double value) { return {Kind::number, fmt::format("{}", value), value}; }

SyntaxNode parse_expression(std::string_view text) { return Parser(text).whole(); }

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_word_character);
}

}  // namespace kerncheck
