#include "core/graphs/culprit.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "core/ops/op_def.hpp"
#include "core/util/text.hpp"

namespace kerncheck {
namespace {

std::string family_of(const std::string& op) {
  static const std::map<std::string, std::string> families{{"min", "max"},
                                                           {"argmin", "argmax"},
                                                           {"minimum", "maximum"},
                                                           {"quantize", "dequantize"},
                                                           {"fake_quantize", "dequantize"}};
  return families.contains(op) ? families.at(op) : op;
}

// The kind, and the set of what is to blame.
std::pair<std::string, std::set<std::string>> parts_of(const std::string& signature) {
  const size_t start = signature.find(':') + 1;
  const bool has_several = signature.find('+') != std::string::npos;
  std::set<std::string> names;
  std::istringstream text(signature.substr(start));
  for (std::string name; std::getline(text, name, '+');)
    names.insert(has_several ? family_of(name) : name);
  return {signature.substr(0, start), names};
}

}  // namespace

std::string culprit_of(std::span<const Step> steps, bool is_about_a_tag) {
  std::vector<std::string> contexts, movements, others;
  const auto add = [](std::vector<std::string>& names, const std::string& name) {
    if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
  };
  std::set<std::string> distinct;
  for (const Step& step : steps) distinct.insert({step.context, step.op});
  distinct.erase("");
  for (const Step& step : steps) {
    add(contexts, step.context);
    if (!step.is_leaf())
      add(find_op(step.op).only_moves() && !is_about_a_tag ? movements : others,
          distinct.size() > 1 ? family_of(step.op) : step.op);
  }
  std::ranges::sort(movements, {},
                    [](const std::string& op) { return std::pair(op != "reshape", op); });
  contexts.insert(contexts.end(), movements.begin(), movements.end());
  contexts.insert(contexts.end(), others.begin(), others.end());
  return join(contexts, "+");
}

bool is_same_graph_bug(const std::string& signature, const std::string& other) {
  return parts_of(signature) == parts_of(other);
}

}  // namespace kerncheck
