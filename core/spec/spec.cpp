#include "core/spec/spec.hpp"

#include <algorithm>
#include <sstream>
#include <utility>

#include "core/util/error.hpp"
#include "core/util/text.hpp"

namespace kerncheck {
namespace {

using Kind = SyntaxNode::Kind;

std::string_view op_name(const SyntaxNode& call, size_t inputs) {
  static const std::map<std::string_view, std::string_view> binary = {
      {"+", "add"},    {"-", "sub"},         {"*", "mul"},       {"/", "div"},
      {"@", "matmul"}, {"max", "maximum"},   {"min", "minimum"}, {"%", "remainder"},
      {"<", "less"},   {"<=", "less_equal"}, {">", "greater"},   {">=", "greater_equal"},
      {"==", "equal"}, {"!=", "not_equal"}};
  if (inputs == 1 && call.text == "-") return "neg";
  const auto found = binary.find(call.text);
  return inputs == 2 && found != binary.end() ? found->second : call.text;
}

void set_attribute(Node& node, const SyntaxNode& keyword) {
  const auto& defs = node.op->attributes;
  const auto def = std::ranges::find(defs, keyword.text, &AttributeDef::name);
  if (def == defs.end()) {
    throw InputError("{} has no option '{}'; write {}", node.op->name, keyword.text,
                     node.op->usage());
  }
  const SyntaxNode& value = keyword.children[0];
  if (def->kind == AttributeDef::Kind::word && std::ranges::count(def->words, value.text) == 0) {
    throw InputError("{} must be one of {}", def->name, join(def->words));
  }
  if (def->kind == AttributeDef::Kind::dtype && value.text != "tf32") parse_dtype(value.text);
  if (def->kind == AttributeDef::Kind::integers && value.kind != Kind::list) {
    throw InputError("{} must be a list, as in {}=[1, 0]", def->name, def->name);
  }
  if (!node.attributes.emplace(def->name, value).second) {
    throw InputError("{} is given twice", def->name);
  }
}

class Builder {
 public:
  explicit Builder(const SpecScope& scope) : scope_(scope) {}

  void statement(std::string_view text, const std::string& where) {
    where_ = where;
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos && text.find_last_of("+-*/", equals) + 1 == equals &&
        equals > 0)
      throw InputError("write an update in full, as in 'y = y + x', not '{}'", text);
    const SyntaxNode left = parse_expression(text.substr(0, equals));
    if (equals == std::string_view::npos || left.kind != Kind::name) {
      throw InputError("expected a statement such as 'y = softmax(x)', not '{}'", text);
    }
    const std::string& name = left.text;
    if (scope_.dims.contains(name)) throw InputError("cannot assign the dimension '{}'", name);
    const std::string_view right = text.substr(equals + 1);
    size_t node = value(parse_expression(right.substr(right.starts_with(' ') ? 1 : 0)));
    if (scope_.tensors.contains(name)) {
      graph_.outputs[name] = node;
      unused_.erase(name);
      stored_.insert(name);
    } else {
      unused_[name] = where_;
    }
    names_[name] = node;
  }

  Graph finish() {
    // An unused temporary is most likely a misspelt output, which would then go unchecked.
    if (!unused_.empty()) {
      const auto& [name, where] = *unused_.begin();
      throw InputError(
          "{}: '{}' is assigned but is no tensor and is never used; the tensors are {}", where,
          name, join(scope_.tensors));
    }
    if (graph_.outputs.empty()) {
      throw InputError("{}:{}: the spec assigns no tensor", scope_.file, scope_.first_line);
    }
    return std::move(graph_);
  }

 private:
  size_t add(Node node) {
    if (graph_.nodes.size() == kMaxGraphNodes) {
      throw InputError("a spec may have at most {} nodes", kMaxGraphNodes);
    }
    node.where = where_;
    graph_.nodes.push_back(std::move(node));
    return graph_.nodes.size() - 1;
  }

  size_t value(const SyntaxNode& syntax) {
    if (syntax.kind == Kind::number) return add({.scalar = syntax});
    if (syntax.kind == Kind::name) return named(syntax);
    if (syntax.kind == Kind::call) return call(syntax);
    if (syntax.kind == Kind::subscript) return subscript(syntax);
    throw InputError("expected a tensor or a number; options are passed by name, as in axis=0");
  }

  size_t named(const SyntaxNode& syntax) {
    const std::string& name = syntax.text;
    unused_.erase(name);
    if (stored_.erase(name) != 0) {
      names_[name] = add({.op = &find_op("copy"), .inputs = {names_[name]}, .stored_in = name});
    }
    if (const auto known = names_.find(name); known != names_.end()) return known->second;
    if (scope_.tensors.contains(name)) return names_[name] = add({.tensor = name});
    if (const auto constant = scope_.constants.find(name); constant != scope_.constants.end()) {
      return names_[name] = add({.constant = constant->second});
    }
    if (scope_.dims.contains(name) || name == "inf") return add({.scalar = syntax});
    throw InputError("unknown name '{}'; the tensors are {}", name, join(scope_.tensors));
  }

  size_t call(const SyntaxNode& syntax) {
    const auto is_input = [](const SyntaxNode& arg) { return arg.kind != Kind::keyword; };
    const auto count = static_cast<size_t>(std::ranges::count_if(syntax.children, is_input));
    Node node{.op = &find_op(op_name(syntax, count))};
    const OpDef& op = *node.op;
    if (count < op.min_inputs || count > op.max_inputs) {
      throw InputError("{} takes {} tensor(s), not {}{}", op.name,
                       op.min_inputs == op.max_inputs
                           ? std::to_string(op.min_inputs)
                           : fmt::format("{} to {}", op.min_inputs, op.max_inputs),
                       count, op.attributes.empty() ? "" : "; its options are passed by name");
    }
    std::map<size_t, size_t> by_name;
    for (const SyntaxNode& arg : syntax.children) {
      const auto named = std::ranges::find(op.named_inputs, arg.text, &NamedInput::name);
      if (is_input(arg)) {
        node.inputs.push_back(value(arg));
      } else if (named == op.named_inputs.end()) {
        set_attribute(node, arg);
      } else if (const size_t place = op.min_inputs + (named - op.named_inputs.begin());
                 place < count || !by_name.emplace(place, value(arg.children[0])).second) {
        throw InputError("{} is given twice", arg.text);
      }
    }
    for (size_t place = count; place < op.min_inputs + op.named_inputs.size(); ++place) {
      const int64_t otherwise = op.named_inputs[place - op.min_inputs].otherwise;
      node.inputs.push_back(by_name.contains(place) ? by_name[place]
                                                    : add({.scalar = SyntaxNode::of(otherwise)}));
    }
    for (const AttributeDef& def : op.attributes) {
      if (def.required && !node.attributes.contains(def.name)) {
        throw InputError("{} needs {}=; write {}", op.name, def.name, op.usage());
      }
    }
    return add(std::move(node));
  }

  size_t subscript(const SyntaxNode& syntax) {
    size_t result = value(syntax.children[0]);
    for (size_t i = 1; i < syntax.children.size(); ++i) {
      const SyntaxNode& item = syntax.children[i];
      if (item.kind != Kind::range && (item.kind != Kind::name || item.text != "None")) {
        throw InputError("a subscript holds ranges and None, as in x[:, 1:n] or x[:, None]");
      }
      Node node{.op = &find_op(item.kind == Kind::range ? "slice" : "unsqueeze"),
                .inputs = {result},
                .attributes = {{"axis", SyntaxNode::of(static_cast<int64_t>(i - 1))}}};
      for (size_t part = 0; part < item.children.size(); ++part) {
        if (item.children[part].kind == Kind::omitted) continue;
        node.attributes[node.op->attributes[part].name] = item.children[part];
      }
      result = add(std::move(node));
    }
    return result;
  }

  const SpecScope& scope_;
  Graph graph_;
  std::string where_;
  std::map<std::string, size_t> names_;
  std::map<std::string, std::string> unused_;
  std::set<std::string> stored_;  // Outputs not read since they were assigned.
};

}  // namespace

Graph parse_spec(std::string_view text, const SpecScope& scope) {
  Builder builder(scope);
  std::istringstream lines{std::string(text)};
  int number = scope.first_line;
  for (std::string line; std::getline(lines, line); ++number) {
    const std::string where = fmt::format("{}:{}", scope.file, number);
    std::istringstream statements(line.substr(0, line.find('#')));
    for (std::string statement; std::getline(statements, statement, ';');) {
      if (statement.find_first_not_of(" \t\r") == std::string::npos) continue;
      in_context(where, [&] { builder.statement(statement, where); });
    }
  }
  return builder.finish();
}

}  // namespace kerncheck
