#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "core/domain.hpp"

namespace kerncheck {

inline constexpr uintmax_t kMaxTargetFileMib = 1;

/// A formula, or for a struct argument a list of them.
struct Setting {
  Syntax value;
  std::string text;
  std::string where;  ///< "file:line"
};

struct CudaSection {
  std::filesystem::path source;
  std::string kernel;
  std::vector<std::string> flags;
  std::string arch = "sm_80";
  std::vector<Setting> grid, block, args;
  Setting shared{Syntax::of(int64_t{0})};
  std::string kernel_where, args_where;
};

struct TargetFile {
  std::filesystem::path path;  ///< Absolute.
  std::string name;
  Domain domain;
  CudaSection cuda;
};

/// Throws InputError with the file, the line and the cause. No key is ever ignored.
TargetFile read_target_file(const std::filesystem::path& path);

}  // namespace kerncheck
