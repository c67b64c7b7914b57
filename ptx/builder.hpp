#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ptx/program.hpp"

namespace kerncheck::ptx {

/// A Program being built, with the names in scope.
class Builder {
 public:
  Builder(const Module& module, std::function<bool(const std::string&)> is_library);

  Program build(const Function& kernel);

  Arg new_register(int bits);
  Arg constant(uint64_t value, int bits);
  /// A constant row of its own, whose value the launch supplies.
  Arg new_constant(int bits);
  /// The carry flag of extended-precision arithmetic.
  Arg carry();
  /// A declared or special register.
  std::optional<Arg> find_register(const std::string& name);
  const Symbol* find_symbol(const std::string& name);
  /// Branches hold such numbers until the program is whole.
  uint32_t label(const std::string& name);
  uint32_t new_label();
  void place(uint32_t label);
  [[nodiscard]] const std::vector<Operand>& branch_table(const std::string& name) const;
  [[nodiscard]] const Function* find_function(const std::string& name) const;
  /// Where `ret` goes; nothing in the kernel itself.
  [[nodiscard]] std::optional<uint32_t> return_label() const { return frames_.back().end; }
  /// Decodes `callee` in place. Its parameters and results become the caller's variables.
  void inline_call(const Function& callee, const std::vector<Operand>& results,
                   const std::vector<Operand>& arguments);

  Instruction& emit();
  Program& program() { return program_; }

 private:
  struct Scope {
    std::map<std::string, const Variable*> declared;
    std::map<std::string, Arg> registers;
    std::map<std::string, size_t> symbols;
    std::map<std::string, uint32_t> labels;
    std::map<std::string, const Statement*> label_statements;
  };
  struct Frame {
    const Function* function;
    std::vector<Scope> scopes;
    std::optional<uint32_t> end;
    Site call_site;
  };

  void lay_out_parameters(const Function& kernel);
  void decode_body();
  void open_scope(size_t first);
  void decode_instruction(const Statement& statement);
  [[nodiscard]] Site site_of(const Statement& statement) const;
  size_t symbol_for(const Variable& variable, bool is_kernel_parameter = false);
  std::vector<uint8_t> initial_bytes(const Variable& variable);

  const Module& module_;
  std::function<bool(const std::string&)> is_library_;
  Program program_;
  std::vector<Frame> frames_;
  std::vector<uint32_t> label_pcs_;
  std::map<const Variable*, size_t> symbols_;
  std::optional<size_t> dynamic_shared_;
  std::map<std::pair<uint64_t, int>, Arg> constants_;
  std::map<std::string, Arg> specials_;
  std::optional<Arg> carry_;
  Site site_;
};

/// The bits of a literal operand when it is used as `type`.
uint64_t literal_bits(const Operand& literal, Type type);

/// What a special register such as %tid.x holds; null if there is no such register.
decltype(Special::fill) find_special(const std::string& name);

}  // namespace kerncheck::ptx
