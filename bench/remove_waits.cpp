// Removes each wait, fence and barrier in turn from the PTX of saved launches, and says whether the
// checkers then find anything. docs/hopper.md says how to save a launch.
//
//   kerncheck_remove_waits LAUNCH.json...

#include <fmt/core.h>

#include <map>
#include <nlohmann/json.hpp>
#include <regex>

#include "core/util/files.hpp"
#include "ptx/replay/saved_launch.hpp"

namespace kerncheck {
namespace {

constexpr uint64_t kSchedules = 4;
constexpr uintmax_t kMaxLaunchMib = 128;

// The kind of the first finding under any schedule, or an empty string.
std::string first_finding(nlohmann::json launch, const std::string& ptx, uint64_t schedules) {
  launch["ptx"] = ptx;
  for (uint64_t schedule = 0; schedule < schedules; ++schedule) {
    launch["schedule"] = schedule;
    const std::vector<Defect> defects = ptx::replay_launch(launch.dump());
    if (!defects.empty()) return defects[0].kind;
  }
  return "";
}

// Keeps every other statement where it is.
std::string replaced(std::string ptx, const std::smatch& statement, std::string text) {
  if (std::ssize(text) > statement.length())
    throw std::runtime_error(statement.str() + " is too short to replace");
  text.resize(statement.length(), ' ');
  return ptx.replace(statement.position(), text.size(), text);
}

// Prints a line for each removal, and counts the outcomes. A removal that gives no finding alone is
// tried again together with the earlier such ones. If there is a finding then, the statement was
// one of several that do the same job.
void remove_each(const std::string& path, std::map<std::string, int>& totals) {
  const nlohmann::json launch = nlohmann::json::parse(read_file(path, kMaxLaunchMib));
  const std::string ptx = launch.at("ptx");
  if (const std::string kind = first_finding(launch, ptx, kSchedules); !kind.empty())
    throw std::runtime_error(fmt::format("{} has a finding as it is: {}", path, kind));
  const std::regex ordering(
      R"(\b((bar|barrier|membar|fence|wgmma\.fence|mbarrier\.(try|test)_wait|)"
      R"((wgmma|cp\.async(\.bulk)?)\.wait_\w+)(\.[\w.:]+)?)(\s+([^,;\n]*)[^;\n]*)?;)");
  std::string thinned = ptx;
  for (std::sregex_iterator found(ptx.begin(), ptx.end(), ordering), end; found != end; ++found) {
    const std::string name = found->str(1);
    // An arrival orders nothing by itself.
    if (name.find("arrive") != std::string::npos) continue;
    // Each stands in for a statement, which may have a guard.
    const std::string nothing = name.starts_with("mbarrier")
                                    ? fmt::format("mov.pred {},1;", found->str(8))
                                    : "mov.b32 _,0;";
    std::string kind = first_finding(launch, replaced(ptx, *found, nothing), kSchedules);
    const char* outcome = "found";
    if (kind.empty() && first_finding(launch, replaced(ptx, *found, "trap;"), 1).empty()) {
      outcome = "not reached";
    } else if (kind.empty()) {
      kind = first_finding(launch, replaced(thinned, *found, nothing), kSchedules);
      outcome = kind.empty() ? "survived" : "found with others";
      if (kind.empty()) thinned = replaced(thinned, *found, nothing);
    }
    ++totals[outcome];
    fmt::print("{}:{}\t{}\t{}\t{}\n", path,
               1 + std::count(ptx.begin(), ptx.begin() + found->position(), '\n'), name, outcome,
               kind);
  }
}

}  // namespace
}  // namespace kerncheck

int main(int count, char** words) try {
  std::map<std::string, int> totals;
  for (int i = 1; i < count; ++i) kerncheck::remove_each(words[i], totals);
  for (const auto& [outcome, number] : totals) fmt::print("{}: {}\n", outcome, number);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
