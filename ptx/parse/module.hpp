#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kerncheck::ptx {

/// A PTX state space: where a variable lives, or what an instruction accesses. A `generic` address
/// may point into any kind of memory.
enum class Space : uint8_t { generic, reg, global, shared, local, constant, param };

/// A PTX scalar type, such as .u32, .bf16x2 or .pred.
struct Type {
  /// How the bits are read. `ieee` covers f16, f32 and f64.
  enum class Kind : uint8_t { bits, unsigned_int, signed_int, ieee, bfloat, predicate };

  Kind kind = Kind::bits;
  int bits = 32;        ///< Of the whole value.
  bool packed = false;  ///< Two 16-bit floats.

  [[nodiscard]] bool is_signed() const { return kind == Kind::signed_int; }
  [[nodiscard]] bool is_float() const { return kind == Kind::ieee || kind == Kind::bfloat; }
  [[nodiscard]] bool is_half() const { return is_float() && (bits == 16 || packed); }
  [[nodiscard]] int bytes() const { return (bits + 7) / 8; }
  bool operator==(const Type&) const = default;
};

inline constexpr Type kPred{Type::Kind::predicate, 1};
inline constexpr Type kB32{Type::Kind::bits, 32};
inline constexpr Type kB64{Type::Kind::bits, 64};
inline constexpr Type kFloat{Type::Kind::ieee, 32};

/// Both take the word without its dot, and return nothing for any other word.
std::optional<Type> parse_type(std::string_view word);
std::optional<Space> parse_space(std::string_view word);

/// An operand as the PTX text spells it. Names are not yet looked up; the decoded form is Arg.
struct Operand {
  /// The form of the operand, and which fields hold it.
  enum class Kind : uint8_t {
    name,     ///< A register, symbol or label, plus `integer`.
    integer,  ///< `integer`
    single,   ///< The bits of a float, in `integer`.
    real,     ///< The bits of a double, in `integer`.
    address,  ///< [items]
    vector,   ///< {items}
    list,     ///< (items)
    pair,     ///< a|b
  };

  Kind kind = Kind::name;
  std::string text;
  uint64_t integer = 0;
  bool negated = false;
  std::vector<Operand> items;
};

/// The declaration of a register, a parameter or a variable in memory.
struct Variable {
  Space space = Space::reg;
  std::optional<Type> type;  ///< Nothing for a texture or the like.
  std::string name;
  int64_t elements = 1;  ///< Zero for an array of unstated size.
  int64_t align = 0;
  int vector_size = 1;  ///< N in `.vN`. It is counted in `elements` too.
  int64_t family = 0;   ///< N in `%r<N>`.
  bool is_extern = false;
  uint32_t id = 0;  ///< Differs between any two declarations in a module.
  std::vector<Operand> initial;

  [[nodiscard]] int64_t bytes() const { return type ? elements * type->bytes() : 0; }
};

/// A source line from a `.loc` directive. If the code was inlined, `caller` is the position in
/// Module::locations of the call.
struct Location {
  int file = 0;
  int line = 0;
  int caller = -1;
};

/// One item of a function's body, as written: an instruction, a label, a declaration or a brace.
struct Statement {
  /// Which sort of item this is.
  enum class Kind : uint8_t { instruction, label, variable, open_scope, close_scope };

  Kind kind = Kind::instruction;
  std::string name;  ///< The opcode or the label.
  std::vector<std::string> modifiers;
  std::optional<Operand> guard;
  std::vector<Operand> operands;  ///< For a label, the targets of its branch table.
  Variable variable;
  int ptx_line = 0;
  int location = -1;
};

/// A kernel (`.entry`) or a device function (`.func`), parsed but not decoded.
struct Function {
  std::string name;
  bool is_entry = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  std::vector<Statement> body;  ///< Empty if it is only declared.
  std::optional<std::array<int64_t, 3>> required_block;
  std::optional<int64_t> max_threads;
  std::optional<std::array<int64_t, 3>> required_cluster;
  bool counts_clusters = false;  ///< Its launches give the grid in clusters, and not in blocks.
};

/// The syntax tree of one PTX file: its variables, its functions and their source lines.
struct Module {
  std::string name;     ///< What errors call the text.
  uint64_t id = 0;      ///< Differs between any two modules that this process has parsed.
  std::string version;  ///< Of the PTX ISA, as in "8.0".
  std::string target;   ///< As in "sm_80".
  int address_size = 32;
  std::vector<Variable> variables;
  std::map<std::string, Function, std::less<>> functions;
  std::map<int, std::string> files;
  std::vector<Location> locations;
};

/// The C++ spelling of a mangled name, or the name itself.
std::string demangle(const std::string& name);
/// What the source calls a variable: "tile" for the mangled name of "kernel(float*)::tile".
std::string variable_source_name(const std::string& name);

inline constexpr int kMaxNesting = 64;

/// Takes any opcode and modifier; decoding gives them meaning. Throws InputError with the line.
Module parse_module(std::string_view text, const std::string& name);

/// A C++ function's name with no type, namespace, template arguments or parameters.
std::string short_name_of(const std::string& declaration);

}  // namespace kerncheck::ptx
