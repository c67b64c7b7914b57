// Walks a kernel's statements and scopes, inlining its calls.

#include "ptx/builder.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "ptx/decoder.hpp"

namespace kerncheck::ptx {
namespace {

void stop_unsupported(const Instruction& op, Warp& warp, Mask /*mask*/) {
  throw Unsupported("{}", warp.machine->program->unsupported[op.variant]);
}

// The key of the declaration `%r<N>` that a name such as %r7 would belong to.
std::string family_of(const std::string& name) {
  return name.substr(0, name.find_last_not_of("0123456789") + 1) + "<>";
}

}  // namespace

Builder::Builder(const Module& module, std::function<bool(const std::string&)> is_library)
    : module_(module), is_library_(std::move(is_library)) {}

Program Builder::build(const Function& kernel) {
  if (module_.address_size != 64) throw Unsupported("only PTX with 64-bit addresses can run");
  frames_.push_back({&kernel, {{}}});
  lay_out_parameters(kernel);
  decode_body();
  emit().flow = Flow::exit;
  for (Instruction& op : program_.code) {
    if (op.flow == Flow::branch) op.target = label_pcs_[op.target];
  }
  return std::move(program_);
}

Instruction& Builder::emit() {
  if (program_.code.size() == kMaxInstructions) {
    throw InputError("the kernel has more than {} instructions", kMaxInstructions);
  }
  program_.sites.push_back(site_);
  program_.code.push_back({.pc = static_cast<uint32_t>(program_.code.size())});
  return program_.code.back();
}

void Builder::decode_body() {
  const std::vector<Statement>& body = frames_.back().function->body;
  for (size_t i = 0; i < body.size(); ++i) {
    const Statement& statement = body[i];
    switch (statement.kind) {
      case Statement::Kind::open_scope:
        open_scope(i + 1);
        break;
      case Statement::Kind::close_scope:
        frames_.back().scopes.pop_back();
        break;
      case Statement::Kind::label:
        place(label(statement.name));
        break;
      case Statement::Kind::variable: {
        const Variable& variable = statement.variable;
        frames_.back().scopes.back().declared[variable.name + (variable.family ? "<>" : "")] =
            &variable;
        break;
      }
      case Statement::Kind::instruction:
        decode_instruction(statement);
    }
  }
}

// A branch may come before its label, so a scope's labels are known from its start.
void Builder::open_scope(size_t first) {
  const std::vector<Statement>& body = frames_.back().function->body;
  Scope scope;
  for (int depth = 0; depth >= 0; ++first) {
    const Statement& statement = body[first];
    if (statement.kind == Statement::Kind::open_scope) ++depth;
    if (statement.kind == Statement::Kind::close_scope) --depth;
    if (statement.kind == Statement::Kind::label && depth == 0) {
      scope.labels[statement.name] = new_label();
      scope.label_statements[statement.name] = &statement;
    }
  }
  frames_.back().scopes.push_back(std::move(scope));
}

void Builder::decode_instruction(const Statement& statement) {
  const Site site = site_ = site_of(statement);
  const size_t first = program_.code.size();
  const size_t frames = frames_.size();
  const std::string name =
      statement.name + join(statement.modifiers, "", [](const auto& word) { return "." + word; });
  try {
    Decoder(*this, statement).decode();
  } catch (const Unsupported& reason) {
    frames_.resize(frames);
    program_.code.resize(first);
    program_.sites.resize(first);
    site_ = site;
    Instruction& op = emit();
    op.flow = Flow::effect;
    op.run = stop_unsupported;
    op.variant = static_cast<uint32_t>(program_.unsupported.size());
    program_.unsupported.push_back(fmt::format("unsupported instruction {} at {}: {}", name,
                                               site.short_name(), reason.what()));
  } catch (const InputError& error) {
    if (statement.name == "call") throw;
    throw InputError("{}:{}: {}: {}", module_.name, statement.ptx_line, name, error.what());
  }
}

Site Builder::site_of(const Statement& statement) const {
  Site site{module_.name, statement.ptx_line};
  for (int at = statement.location; at >= 0; at = module_.locations[at].caller) {
    const auto file = module_.files.find(module_.locations[at].file);
    if (file == module_.files.end() || module_.locations[at].line == 0) continue;
    site = {file->second, module_.locations[at].line};
    if (!is_library_ || !is_library_(site.file)) return site;
  }
  const bool has_source = statement.location >= 0 || !module_.locations.empty();
  return frames_.size() > 1 && has_source ? frames_.back().call_site : site;
}

void Builder::inline_call(const Function& callee, const std::vector<Operand>& results,
                          const std::vector<Operand>& arguments) {
  if (std::ranges::find(frames_, &callee, &Frame::function) != frames_.end()) {
    throw Unsupported("{} is recursive", callee.name);
  }
  if (frames_.size() == kMaxNesting) throw Unsupported("calls nest more than {} deep", kMaxNesting);
  Scope formals;
  const auto pass = [&](const std::vector<Variable>& names, const std::vector<Operand>& given) {
    if (names.size() != given.size()) {
      throw InputError("a call does not match the declaration of {}", callee.name);
    }
    for (size_t i = 0; i < names.size(); ++i) {
      const Symbol* symbol = find_symbol(given[i].text);
      if (!symbol || names[i].space != Space::param) {
        throw Unsupported("{} takes a value in a register", callee.name);
      }
      formals.symbols[names[i].name] = symbol - program_.symbols.data();
    }
  };
  pass(callee.results, results);
  pass(callee.parameters, arguments);
  const uint32_t end = new_label();
  frames_.push_back({&callee, {std::move(formals)}, end, site_});
  decode_body();
  frames_.pop_back();
  place(end);
}

const Function* Builder::find_function(const std::string& name) const {
  const auto found = module_.functions.find(name);
  return found == module_.functions.end() ? nullptr : &found->second;
}

uint32_t Builder::new_label() {
  label_pcs_.push_back(0);
  return static_cast<uint32_t>(label_pcs_.size() - 1);
}

void Builder::place(uint32_t label) {
  label_pcs_[label] = static_cast<uint32_t>(program_.code.size());
}

uint32_t Builder::label(const std::string& name) {
  const auto& scopes = frames_.back().scopes;
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    if (scope->labels.contains(name)) return scope->labels.at(name);
  }
  throw InputError("unknown label {}", name);
}

const std::vector<Operand>& Builder::branch_table(const std::string& name) const {
  const auto& scopes = frames_.back().scopes;
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    if (scope->labels.contains(name)) return scope->label_statements.at(name)->operands;
  }
  throw InputError("unknown branch table {}", name);
}

std::optional<Arg> Builder::find_register(const std::string& name) {
  auto& scopes = frames_.back().scopes;
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    if (const auto known = scope->registers.find(name); known != scope->registers.end()) {
      return known->second;
    }
    auto declared = scope->declared.find(name);
    if (declared == scope->declared.end()) {
      declared = scope->declared.find(family_of(name));
      if (declared == scope->declared.end()) continue;
      const char* digits = name.c_str() + declared->first.size() - 2;
      if (*digits == '\0' || std::strtoll(digits, nullptr, 10) >= declared->second->family)
        continue;
    }
    const Variable& variable = *declared->second;
    if (variable.space != Space::reg) return std::nullopt;
    if (!variable.type || variable.elements != 1) {
      throw Unsupported("{} is a vector or 128-bit register", name);
    }
    return scope->registers[name] = new_register(variable.type->bits);
  }
  const auto value = find_special(name);
  if (!value) return std::nullopt;
  if (!specials_.contains(name)) {
    program_.specials.push_back({specials_[name] = new_register(32), value});
  }
  return specials_[name];
}

const Symbol* Builder::find_symbol(const std::string& name) {
  const Variable* variable = nullptr;
  const auto& scopes = frames_.back().scopes;
  for (auto scope = scopes.rbegin(); scope != scopes.rend() && !variable; ++scope) {
    if (scope->symbols.contains(name)) return &program_.symbols[scope->symbols.at(name)];
    if (scope->declared.contains(name)) variable = scope->declared.at(name);
  }
  if (!variable) {
    const auto global = std::ranges::find(module_.variables, name, &Variable::name);
    if (global != module_.variables.end()) variable = &*global;
  }
  if (!variable || variable->space == Space::reg) return nullptr;
  const size_t index = symbol_for(*variable);
  return &program_.symbols[index];
}

Program load_program(const Module& module, const Function& kernel,
                     const std::function<bool(const std::string&)>& is_library) {
  return Builder(module, is_library).build(kernel);
}

}  // namespace kerncheck::ptx
