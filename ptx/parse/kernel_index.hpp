#pragma once

#include <map>
#include <string>
#include <string_view>

namespace kerncheck::ptx {

/// Knows where each kernel lies in the text of a module, without parsing it. A library's module may
/// have hundreds of kernels, and a program launches few of them.
class KernelIndex {
 public:
  explicit KernelIndex(std::string text);

  [[nodiscard]] bool has(std::string_view kernel) const { return kernels_.contains(kernel); }
  /// The module with no other kernel. Every line keeps its number.
  [[nodiscard]] std::string text_with_only(std::string_view kernel) const;

 private:
  /// A kernel's text, from the start of its first line.
  struct Place {
    size_t start, end, lines;
  };

  std::string text_;
  std::map<std::string, Place, std::less<>> kernels_;
};

/// For Triton's PTX. LLVM counts each line of inline assembly as one more line of the source, which
/// misplaces loads.
std::string without_places_in_inline_asm(const std::string& ptx);

}  // namespace kerncheck::ptx
