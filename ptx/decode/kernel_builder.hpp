#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "ptx/decode/address_space.hpp"
#include "ptx/decode/decoded_kernel.hpp"

namespace kerncheck::ptx {

/// Builds a DecodedKernel. It walks a kernel's statements, inlines its calls, and gives registers,
/// constants, variables and labels their places. A Decoder asks it what each name means.
class KernelBuilder {
 public:
  KernelBuilder(const Module& module, std::function<bool(const std::string&)> is_library,
                Host host);

  DecodedKernel build(const Function& kernel);
  /// See `decode_variable`.
  DecodedKernel build_variable(const std::string& name);

  Arg new_register(int bits);
  Arg constant(uint64_t value, int bits);
  /// A constant row that no other operand shares, so that each launch can fill it.
  Arg new_constant(int bits);
  /// The address of `symbol`, plus `addend`.
  Arg address_of(const Symbol& symbol, uint64_t addend, int bits);
  /// The carry flag of extended-precision arithmetic.
  Arg carry();
  /// A declared or special register.
  std::optional<Arg> find_register(const std::string& name);
  /// The elements of `operand` if it names a whole vector register, or else that operand alone.
  std::vector<Operand> elements_of(const Operand& operand);
  const Symbol* find_symbol(const std::string& name);
  /// The number of a label. Branches hold such numbers until every label has a pc.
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
  /// Adds an instruction that stops the launch with this message, if it is ever reached.
  void emit_unsupported(std::string message);
  [[nodiscard]] const Module& module() const { return module_; }
  [[nodiscard]] Host host() const { return host_; }
  [[nodiscard]] const Site& site() const { return site_; }
  DecodedKernel& kernel() { return kernel_; }

 private:
  /// The names declared between one pair of braces.
  struct Scope {
    std::map<std::string, const Variable*> declared;
    std::map<std::string, Arg> registers;
    std::map<std::string, size_t> symbols;
    std::map<std::string, uint32_t> labels;
    std::map<std::string, const Statement*> label_statements;
  };
  /// A function whose body is being decoded: the kernel, or a call being inlined.
  struct Frame {
    const Function* function;
    std::vector<Scope> scopes;
    std::optional<uint32_t> end;
    Site call_site;
  };

  /// The driver reserves some shared memory in each block, in which cooperative groups keep the
  /// state of tiles that are wider than a warp. This special register holds its address.
  static constexpr std::string_view kReservedShared = "%reserved_smem_offset_1";

  /// The declaration of `name` in the current function, and the scope that holds it; or nulls.
  std::pair<Scope*, const Variable*> find_declaration(const std::string& name);
  void lay_out_parameters(const Function& kernel);
  void lay_out_shared_memory(const Function& kernel);
  void decode_body();
  void open_scope(size_t first);
  void decode_instruction(const Statement& statement);
  [[nodiscard]] Site site_of(const Statement& statement) const;
  size_t symbol_for(const Variable& variable, bool is_kernel_parameter = false);
  uint64_t own_address(size_t index, Space space);
  void set_initial_value(size_t index, const Variable& variable);

  const Module& module_;
  std::function<bool(const std::string&)> is_library_;
  Host host_;
  DecodedKernel kernel_;
  std::vector<Frame> frames_;
  std::vector<uint32_t> label_pcs_;
  std::map<const Variable*, size_t> symbols_;
  std::map<const Variable*, int64_t> shared_offsets_;
  Variable reserved_shared_{.space = Space::shared,
                            .type = kB32,
                            .name = "memory of cooperative groups",
                            .elements = 256};
  std::optional<size_t> dynamic_shared_;
  std::map<std::pair<uint64_t, int>, Arg> constants_;
  std::map<std::tuple<size_t, uint64_t, int>, Arg> addresses_;
  size_t next_shared_window_ = kFirstSharedWindow;
  std::map<std::string, Arg> specials_;
  std::optional<Arg> carry_;
  Site site_;
};

/// The bits of a literal operand when it is used as `type`.
uint64_t literal_bits(const Operand& literal, Type type);

/// What a special register such as %tid.x holds; null if there is no such register.
decltype(SpecialRegister::fill) find_special(const std::string& name);

}  // namespace kerncheck::ptx
