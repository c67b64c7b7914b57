// Walks a kernel's statements and scopes, inlining its calls.

#include "ptx/decode/kernel_builder.hpp"

#include <algorithm>

#include "core/util/error.hpp"
#include "core/util/text.hpp"
#include "ptx/decode/decoder.hpp"
#include "ptx/decode/optimize.hpp"

namespace kerncheck::ptx {
namespace {

// The elements of a vector register have two names each: v.x is v.r, and so on.
constexpr std::string_view kElementLetters = "xyzwrgba";

void stop_unsupported(const Instruction& op, Warp& warp, Mask /*mask*/) {
  throw Unsupported("{}", warp.context->kernel->unsupported[op.variant]);
}

// The key of the declaration `%r<N>` that a name such as %r7 would belong to.
std::string family_of(const std::string& name) {
  return name.substr(0, name.find_last_not_of("0123456789") + 1) + "<>";
}

}  // namespace

KernelBuilder::KernelBuilder(const Module& module,
                             std::function<bool(const std::string&)> is_library, Host host)
    : module_(module), is_library_(std::move(is_library)), host_(host) {
  kernel_.module_id = module.id;
}

DecodedKernel KernelBuilder::build(const Function& kernel) {
  if (module_.address_size != 64) throw Unsupported("only PTX with 64-bit addresses can run");
  frames_.push_back({&kernel, {{}}});
  if (kernel.counts_clusters)
    throw Unsupported("the directive .blocksareclusters is not supported");
  kernel_.is_from_mosaic = kernel.name.ends_with("_mosaic_gpu_kernel");
  kernel_.required_cluster = kernel.required_cluster;
  lay_out_parameters(kernel);
  lay_out_shared_memory(kernel);
  decode_body();
  emit().flow = Flow::exit;
  for (Instruction& op : kernel_.code) {
    if (op.flow == Flow::branch) op.target = label_pcs_[op.target];
  }
  forward_copies(kernel_);
  watch_product_registers(kernel_);
  share_rows(kernel_);
  number_patterns(kernel_);
  fuse_runs(kernel_);
  return std::move(kernel_);
}

DecodedKernel KernelBuilder::build_variable(const std::string& name) {
  frames_.push_back({nullptr, {{}}});
  const Symbol* symbol = find_symbol(name);
  if (!symbol || !symbol->is_in_module())
    throw InputError("{} has no global or constant variable {}", module_.name, name);
  return std::move(kernel_);
}

Instruction& KernelBuilder::emit() {
  if (kernel_.code.size() == kMaxInstructions) {
    throw InputError("the kernel has more than {} instructions", kMaxInstructions);
  }
  kernel_.sites.push_back(site_);
  kernel_.code.push_back({.pc = static_cast<uint32_t>(kernel_.code.size())});
  return kernel_.code.back();
}

void KernelBuilder::emit_unsupported(std::string message) {
  Instruction& op = emit();
  op.flow = Flow::effect;
  op.run = stop_unsupported;
  op.variant = static_cast<uint32_t>(kernel_.unsupported.size());
  kernel_.unsupported.push_back(std::move(message));
}

void KernelBuilder::decode_body() {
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
void KernelBuilder::open_scope(size_t first) {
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

void KernelBuilder::decode_instruction(const Statement& statement) {
  const Site site = site_ = site_of(statement);
  const size_t first = kernel_.code.size();
  const size_t frames = frames_.size();
  const std::string name =
      statement.name + join(statement.modifiers, "", [](const auto& word) { return "." + word; });
  try {
    Decoder(*this, statement).decode();
  } catch (const Unsupported& reason) {
    frames_.resize(frames);
    kernel_.code.resize(first);
    kernel_.sites.resize(first);
    site_ = site;
    emit_unsupported(fmt::format("unsupported instruction {} at {}: {}", name, site.short_name(),
                                 reason.what()));
  } catch (const InputError& error) {
    if (statement.name == "call") throw;
    throw InputError("{}:{}: {}: {}", module_.name, statement.ptx_line, name, error.what());
  }
}

Site KernelBuilder::site_of(const Statement& statement) const {
  Site fallback{module_.name, statement.ptx_line};
  std::vector<SourceLine> own;  // The user's lines, from the statement's to its outermost caller's.
  for (int at = statement.location; at >= 0; at = module_.locations[at].caller) {
    const auto file = module_.files.find(module_.locations[at].file);
    if (file == module_.files.end() || module_.locations[at].line == 0) continue;
    fallback = {file->second, module_.locations[at].line};
    if (!is_library_ || !is_library_(fallback.file)) own.push_back({fallback.file, fallback.line});
  }
  if (frames_.size() > 1 && !module_.locations.empty()) {
    const Site& call = frames_.back().call_site;
    own.push_back({call.file, call.line});
    own.insert(own.end(), call.callers.begin(), call.callers.end());
  }
  if (own.empty()) return fallback;
  return {own[0].file, own[0].line, "", {own.begin() + 1, own.end()}};
}

void KernelBuilder::inline_call(const Function& callee, const std::vector<Operand>& results,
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
      formals.symbols[names[i].name] = symbol - kernel_.symbols.data();
    }
  };
  pass(callee.results, results);
  pass(callee.parameters, arguments);
  const uint32_t end = new_label();
  frames_.push_back({&callee, {std::move(formals)}, end, site_});
  decode_body();
  site_ = frames_.back().call_site;
  frames_.pop_back();
  place(end);
}

const Function* KernelBuilder::find_function(const std::string& name) const {
  const auto found = module_.functions.find(name);
  return found == module_.functions.end() ? nullptr : &found->second;
}

uint32_t KernelBuilder::new_label() {
  label_pcs_.push_back(0);
  return static_cast<uint32_t>(label_pcs_.size() - 1);
}

void KernelBuilder::place(uint32_t label) {
  label_pcs_[label] = static_cast<uint32_t>(kernel_.code.size());
}

uint32_t KernelBuilder::label(const std::string& name) {
  const auto& scopes = frames_.back().scopes;
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    if (scope->labels.contains(name)) return scope->labels.at(name);
  }
  throw InputError("unknown label {}", name);
}

const std::vector<Operand>& KernelBuilder::branch_table(const std::string& name) const {
  const auto& scopes = frames_.back().scopes;
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    if (scope->labels.contains(name)) return scope->label_statements.at(name)->operands;
  }
  throw InputError("unknown branch table {}", name);
}

std::pair<KernelBuilder::Scope*, const Variable*> KernelBuilder::find_declaration(
    const std::string& name) {
  auto& scopes = frames_.back().scopes;
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    auto declared = scope->declared.find(name);
    if (declared != scope->declared.end()) return {&*scope, declared->second};
    declared = scope->declared.find(family_of(name));
    if (declared == scope->declared.end()) continue;
    const char* digits = name.c_str() + declared->first.size() - 2;
    if (*digits != '\0' && std::strtoll(digits, nullptr, 10) < declared->second->family)
      return {&*scope, declared->second};
  }
  return {};
}

std::vector<Operand> KernelBuilder::elements_of(const Operand& operand) {
  const Variable* variable =
      operand.kind == Operand::Kind::name ? find_declaration(operand.text).second : nullptr;
  if (!variable || variable->space != Space::reg || variable->vector_size == 1) return {operand};
  std::vector<Operand> elements;
  for (const char letter : kElementLetters.substr(0, variable->vector_size))
    elements.push_back({.text = operand.text + '.' + letter});
  return elements;
}

std::optional<Arg> KernelBuilder::find_register(const std::string& name) {
  const std::string whole = name.substr(0, name.find('.'));
  if (const auto [scope, variable] = find_declaration(whole); variable) {
    if (variable->space != Space::reg) return std::nullopt;
    if (!variable->type) throw Unsupported("{} is a 128-bit register", name);
    std::string key = name;
    if (variable->vector_size > 1) {
      const size_t letter =
          name.size() == whole.size() + 2 ? kElementLetters.find(name.back()) : std::string::npos;
      if (letter == std::string::npos || std::cmp_greater_equal(letter % 4, variable->vector_size))
        throw Unsupported("{} is not one element of a vector register", name);
      key.back() = kElementLetters[letter % 4];
    } else if (whole != name) {
      return std::nullopt;
    }
    const auto [entry, is_new] = scope->registers.try_emplace(key);
    if (is_new) entry->second = new_register(variable->type->bits);
    return entry->second;
  }
  if (name == kReservedShared) return address_of(*find_symbol(name), 0, 32);
  const auto value = find_special(name);
  if (!value) return std::nullopt;
  if (!specials_.contains(name)) {
    kernel_.specials.push_back({specials_[name] = new_register(32), value});
  }
  return specials_[name];
}

const Symbol* KernelBuilder::find_symbol(const std::string& name) {
  const Variable* variable = name == kReservedShared ? &reserved_shared_ : nullptr;
  const auto& scopes = frames_.back().scopes;
  for (auto scope = scopes.rbegin(); scope != scopes.rend() && !variable; ++scope) {
    if (scope->symbols.contains(name)) return &kernel_.symbols[scope->symbols.at(name)];
    if (scope->declared.contains(name)) variable = scope->declared.at(name);
  }
  if (!variable) {
    const auto global = std::ranges::find(module_.variables, name, &Variable::name);
    if (global != module_.variables.end()) variable = &*global;
  }
  if (!variable || variable->space == Space::reg) return nullptr;
  const size_t index = symbol_for(*variable);
  return &kernel_.symbols[index];
}

DecodedKernel decode_kernel(const Module& module, const Function& kernel,
                            const std::function<bool(const std::string&)>& is_library, Host host) {
  return KernelBuilder(module, is_library, host).build(kernel);
}

DecodedKernel decode_variable(const Module& module, const std::string& name) {
  return KernelBuilder(module, {}, Host::present).build_variable(name);
}

}  // namespace kerncheck::ptx
