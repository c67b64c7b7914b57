#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ptx/device/launch.hpp"
#include "targets/file/target_file.hpp"

namespace kerncheck {

/// The type of a kernel's parameter, or of a field of one.
struct ParameterType {
  /// `raw` is an integer or a pointer, where only the PTX is known and it does not say which. For a
  /// C function it may also be a narrow float that is passed as its bits.
  enum class Kind : uint8_t {
    other,
    signed_int,
    unsigned_int,
    boolean,
    ieee,
    bfloat,
    pointer,
    raw
  };

  Kind kind = Kind::other;
  size_t size = 0;
  size_t align = 1;
  Kind pointee = Kind::other;
  size_t pointee_size = 0;
  std::vector<ParameterType> fields;  ///< Known only where `args` gives a list.
  size_t offset = 0;                  ///< Of a field, in the struct around it.
  bool converts = false;  ///< It takes a tensor's element of any dtype, converted to its own type.
};

/// The target file's `args`, checked against the function's parameters. For each case it works out
/// the bytes of the scalar arguments, and where the tensors' addresses go.
class Arguments {
 public:
  /// `offsets` says where each parameter lies. Throws InputError where the two do not match.
  Arguments(const Domain& domain, const std::string& function,
            const std::vector<FormulaSetting>& args, const std::string& where,
            const std::vector<ParameterType>& types, const std::vector<size_t>& offsets);

  /// Which value does not fit its parameter, if any.
  [[nodiscard]] std::optional<std::string> refuse(const Case& test) const;
  /// Fills the launch's parameters, which must be sized already, and its buffers.
  void fill(const Case& test, ptx::Launch& launch) const;

 private:
  struct Scalar {
    SyntaxNode formula;
    std::string label;
    ParameterType type;
    size_t offset;
    bool is_tensor;  // A tensor of shape [], passed by value.
  };

  void add(const Domain& domain, const SyntaxNode& value, const std::string& label,
           const ParameterType& type, size_t offset);
  void add_tensor(const TensorSpec& spec, const std::string& label, const ParameterType& type,
                  size_t offset, bool is_scattered);

  std::vector<Scalar> scalars_;
  std::vector<ptx::Buffer> buffers_;
  std::vector<ptx::Launch::Pointer> pointers_;
};

}  // namespace kerncheck
