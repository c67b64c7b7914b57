#pragma once

// Writes findings to JSON files and reads them back, and packs values to send between processes.

#include <filesystem>
#include <string>
#include <string_view>

#include "core/results/finding.hpp"
#include "core/results/outcome.hpp"
#include "core/results/result.hpp"

namespace kerncheck {

inline constexpr int kFindingFormat = 1;
inline constexpr uintmax_t kMaxFindingMib = 512;

void save_finding(const Finding& finding, const std::filesystem::path& path);
/// Throws InputError, naming the file and the cause, for anything but a whole finding.
Finding load_finding(const std::filesystem::path& path);
/// The same, for text that stands for a file at `path`.
Finding parse_finding(std::string_view text, const std::filesystem::path& path);

/// For passing a Case, Outcome, Finding or Coverage between processes of one build.
template <class T>
std::string pack(const T& value);
template <class T>
T unpack(std::string_view bytes);

/// Names a finding's case: its signature, and a hash that tells it from other cases with that
/// signature.
std::string case_key(const Finding& finding);

}  // namespace kerncheck
