#include <atomic>
#include <bit>
#include <charconv>
#include <utility>

#include "core/tensor/shape.hpp"
#include "core/util/error.hpp"
#include "ptx/parse/lexer.hpp"
#include "ptx/parse/module.hpp"

namespace kerncheck::ptx {
namespace {

using enum Token::Kind;

constexpr int64_t kMaxCount = int64_t{1} << 30;

std::optional<Operand> parse_number(std::string_view text) {
  Operand result{Operand::Kind::integer};
  const char radix = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | 32) : '\0';
  int base = text[0] == '0' ? 8 : 10;
  if (radix == 'x' || radix == 'b' || radix == 'f' || radix == 'd') {
    text.remove_prefix(2);
    base = radix == 'b' ? 2 : 16;
    if (radix == 'f') result.kind = Operand::Kind::single;
    if (radix == 'd') result.kind = Operand::Kind::real;
  } else if (text.find_first_of(".eE") != std::string_view::npos) {
    double value = 0;
    if (std::from_chars(text.begin(), text.end(), value).ptr != text.end()) return std::nullopt;
    return Operand{Operand::Kind::real, "", std::bit_cast<uint64_t>(value)};
  }
  if (text.ends_with('U')) text.remove_suffix(1);
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), result.integer, base);
  return stop == text.end() && error == std::errc{} ? std::optional(result) : std::nullopt;
}

void flatten(Operand value, std::vector<Operand>& into) {
  if (value.kind != Operand::Kind::vector) {
    into.push_back(std::move(value));
    return;
  }
  for (Operand& item : value.items) flatten(std::move(item), into);
}

class Parser {
 public:
  Parser(std::string_view text, const std::string& name) : in_(text, name), module_{name} {}

  Module parse() {
    bool is_extern = false;
    while (!in_.at(end)) {
      const std::string_view directive = in_.peek().text;
      if (!in_.at(dotted)) in_.fail("a directive");
      if (parse_space(directive)) {
        for (Variable& variable : declaration()) {
          variable.is_extern |= is_extern;
          variable.id = static_cast<uint32_t>(module_.variables.size());
          module_.variables.push_back(std::move(variable));
        }
      } else if (directive == "entry" || directive == "func") {
        function();
      } else {
        module_directive();
      }
      is_extern = directive == "extern";
    }
    return std::move(module_);
  }

 private:
  void skip_past(char punctuation) {
    while (!in_.accept(punctuation)) in_.next();
  }

  void skip_line(int line) {
    while (!in_.at(end) && in_.peek().line == line) in_.next();
  }

  int count() {
    const auto value = in_.at(number) ? parse_number(in_.peek().text) : std::nullopt;
    if (!value || value->integer > kMaxCount) in_.fail("a whole number up to 2^30");
    in_.next();
    return static_cast<int>(value->integer);
  }

  void module_directive() {
    const Token token = in_.next();
    const std::string_view name = token.text;
    if (name == "address_size") {
      module_.address_size = count();
    } else if (name == "file") {
      const int index = count();
      module_.files[index] = quoted_path();
      skip_line(token.line);
    } else if (name == "version" || name == "target") {
      (name == "version" ? module_.version : module_.target) = in_.peek().text;
      skip_line(token.line);
    } else if (name == "section") {
      skip_past('}');
    } else if (name == "pragma" || name == "alias") {
      skip_past(';');
    } else if (name != "visible" && name != "extern" && name != "weak" && name != "common") {
      throw InputError("{}:{}: unknown directive .{}", module_.name, token.line, name);
    }
  }

  // Bytes outside ASCII are written as octal escapes.
  std::string quoted_path() {
    const std::string_view text = in_.expect(string, "a file name");
    std::string path;
    for (size_t i = 0; i < text.size(); ++i) {
      auto byte = static_cast<unsigned char>(text[i]);
      if (byte == '\\' && i + 1 < text.size()) {
        const std::string_view digits = text.substr(++i, 3);
        byte = static_cast<unsigned char>(text[i]);
        const auto octal = std::from_chars(digits.begin(), digits.end(), byte, 8);
        if (octal.ec == std::errc{}) i += octal.ptr - digits.begin() - 1;
      }
      path += static_cast<char>(byte);
    }
    return path;
  }

  Variable qualifiers() {
    Variable variable;
    const auto space = parse_space(in_.peek().text);
    if (!space) in_.fail("a state space");
    in_.next();
    variable.space = *space;
    for (bool pointer = false; in_.at(dotted);) {
      const std::string_view name = in_.next().text;
      pointer = pointer || name == "ptr";
      if (name == "align") {
        const int align = count();
        if (!pointer) variable.align = align;
      } else if (name == "v2" || name == "v4") {
        variable.elements = variable.vector_size = name[1] - '0';
      } else if (name == "attribute") {
        skip_past(')');
      } else if (const auto type = parse_type(name)) {
        variable.type = type;
      }
    }
    return variable;
  }

  Variable declarator(Variable variable) {
    variable.name = in_.expect(word, "a name");
    variable.id = --next_local_id_;
    // MLIR declares one byte by this name, and uses the dynamic shared memory that follows it.
    variable.is_extern = variable.name.starts_with("__dynamic_shmem__");
    if (in_.accept('<')) {
      variable.family = count();
      in_.expect('>');
    }
    while (in_.accept('[')) {
      variable.elements = element_count({variable.elements, in_.at(']') ? 0 : count()});
      if (variable.elements > kMaxCount) in_.fail("an array of at most 2^30 elements");
      in_.expect(']');
    }
    if (in_.accept('=')) flatten(operand(0), variable.initial);
    if (variable.elements == 0) variable.elements = std::ssize(variable.initial);
    return variable;
  }

  std::vector<Variable> declaration() {
    const Variable common = qualifiers();
    std::vector<Variable> variables{declarator(common)};
    while (in_.accept(',')) variables.push_back(declarator(common));
    in_.expect(';');
    return variables;
  }

  std::vector<Variable> parameter_list() {
    std::vector<Variable> parameters;
    if (!in_.accept('(')) return parameters;
    while (!in_.accept(')')) {
      if (!parameters.empty()) in_.expect(',');
      parameters.push_back(declarator(qualifiers()));
    }
    return parameters;
  }

  void function() {
    Function result{.is_entry = in_.next().text == "entry"};
    result.results = parameter_list();
    result.name = in_.expect(word, "a function name");
    result.parameters = parameter_list();
    while (in_.at(dotted)) {
      const std::string_view name = in_.next().text;
      if (name == "pragma") skip_past(';');
      std::array<int64_t, 3> sizes{1, 1, 1};
      for (size_t i = 0; i < sizes.size() && in_.at(number); ++i) {
        sizes[i] = count();
        in_.accept(',');
      }
      result.counts_clusters |= name == "blocksareclusters";
      if (name == "reqnctapercluster") result.required_cluster = sizes;
      if (name == "reqntid") result.required_block = sizes;
      if (name == "maxntid") result.max_threads = element_count({sizes.begin(), sizes.end()});
    }
    if (!in_.accept(';')) body(result.body);
    Function& known = module_.functions[result.name];
    if (known.body.empty()) known = std::move(result);
  }

  void body(std::vector<Statement>& into) {
    using Kind = Statement::Kind;
    location_ = -1;
    if (!in_.at('{')) in_.fail("'{' or ';'");
    for (int depth = 0; depth > 0 || into.empty();) {
      if (depth > kMaxNesting) in_.fail(fmt::format("at most {} nested scopes", kMaxNesting));
      const int line = in_.peek().line;
      if (in_.at('{') || in_.at('}')) {
        const bool opens = in_.next().text == "{";
        depth += opens ? 1 : -1;
        into.push_back({opens ? Kind::open_scope : Kind::close_scope});
      } else if (in_.at(dotted) && parse_space(in_.peek().text)) {
        for (Variable& variable : declaration()) {
          into.push_back(
              {.kind = Kind::variable, .variable = std::move(variable), .ptx_line = line});
        }
      } else if (in_.at(dotted)) {
        body_directive(into.back());
      } else if (!in_.accept(';')) {
        into.push_back(statement());
      }
    }
  }

  void body_directive(Statement& previous) {
    const std::string_view name = in_.peek().text;
    if (name != "loc" && name != "branchtargets" && name != "pragma" && name != "callprototype" &&
        name != "calltargets") {
      in_.fail("an instruction or a declaration");
    }
    in_.next();
    if (name == "loc") {
      location();
    } else if (name == "branchtargets") {
      previous.operands = operands(';', 0);
    } else {
      skip_past(';');
    }
  }

  void location() {
    const int line = in_.peek().line;
    const std::array place{count(), count(), count()};
    Location entry{place[0], place[1]};
    while (!in_.at(end) && in_.peek().line == line) {
      if (in_.next().text != "inlined_at") continue;
      const std::array at{count(), count(), count()};
      if (!places_.contains(at)) places_[at] = add({at[0], at[1]});
      entry.caller = places_[at];
    }
    places_[place] = add(entry);
    // Line 0 marks code that belongs to no one line; the line before is the best pointer to it.
    if (entry.line != 0) location_ = places_[place];
  }

  int add(const Location& entry) {
    module_.locations.push_back(entry);
    return static_cast<int>(module_.locations.size()) - 1;
  }

  Statement statement() {
    Statement result{.ptx_line = in_.peek().line, .location = location_};
    if (in_.accept('@')) result.guard = term(0);
    result.name = in_.expect(word, "an instruction");
    if (in_.accept(':')) {
      result.kind = Statement::Kind::label;
      return result;
    }
    while (in_.at(dotted)) result.modifiers.emplace_back(in_.next().text);
    result.operands = operands(';', 0);
    return result;
  }

  std::vector<Operand> operands(char close, int depth) {
    if (depth > kMaxNesting) in_.fail(fmt::format("at most {} nested brackets", kMaxNesting));
    std::vector<Operand> result;
    while (!in_.accept(close)) {
      if (!result.empty() && !in_.accept(',')) in_.fail(fmt::format("',' or '{}'", close));
      result.push_back(operand(depth));
    }
    return result;
  }

  Operand operand(int depth) {
    Operand result = term(depth);
    if (in_.accept('|')) return {.kind = Operand::Kind::pair, .items = {result, term(depth)}};
    while (in_.at('+') || in_.at('-')) {
      in_.accept('+');
      result.integer += literal().integer;
    }
    return result;
  }

  Operand term(int depth) {
    using Kind = Operand::Kind;
    if (in_.accept('{')) return {.kind = Kind::vector, .items = operands('}', depth + 1)};
    if (in_.accept('[')) return {.kind = Kind::address, .items = operands(']', depth + 1)};
    if (in_.accept('(')) return {.kind = Kind::list, .items = operands(')', depth + 1)};
    if (in_.at(number) || in_.at('-')) {
      Operand value = literal();
      // An initialiser may pick bytes out of an address, as in 0xFF00(table).
      if (in_.at('(')) value.items = term(depth).items;
      return value;
    }
    Operand result{.negated = in_.accept('!')};
    result.text = in_.expect(word, "an operand");
    if (result.text == "generic" && in_.at('(')) {
      const Operand inner = term(depth);
      if (inner.items.size() != 1) in_.fail("one symbol in generic()");
      return inner.items[0];
    }
    while (in_.at(dotted)) result.text += fmt::format(".{}", in_.next().text);
    return result;
  }

  Operand literal() {
    const bool negative = in_.accept('-');
    auto value = in_.at(number) ? parse_number(in_.peek().text) : std::nullopt;
    if (!value) in_.fail("a number");
    in_.next();
    if (negative && value->kind == Operand::Kind::integer) {
      value->integer = 0 - value->integer;
    } else if (negative) {
      value->integer ^= uint64_t{1} << (value->kind == Operand::Kind::single ? 31 : 63);
    }
    return *value;
  }

  Lexer in_;
  Module module_;
  std::map<std::array<int, 3>, int> places_;  // The latest location at each file, line and column.
  int location_ = -1;
  // A module's own variables count up, so their numbers do not depend on which kernels are parsed.
  uint32_t next_local_id_ = 0;
};

}  // namespace

Module parse_module(std::string_view text, const std::string& name) {
  static std::atomic<uint64_t> modules = 0;
  Module module = Parser(text, name).parse();
  module.id = ++modules;
  return module;
}

}  // namespace kerncheck::ptx
