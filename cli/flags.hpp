#pragma once

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>

#include "cli/commands.hpp"
#include "core/util/error.hpp"

namespace kerncheck::cli {

// The flags that several commands have.

template <class T>
void add_choice(CLI::App* command, const char* flag, T& into,
                const std::vector<std::pair<std::string, T>>& choices, const char* help) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) names.push_back(choice.first);
  const auto take = [&into, choices](const std::string& name) {
    into = std::ranges::find(choices, name, &std::pair<std::string, T>::first)->second;
  };
  command->add_option_function<std::string>(flag, take, help)->check(CLI::IsMember(names));
}

// CLI11 would read 010 as octal, and wrap -1 around.
template <class T, class Into>
void add_number(CLI::App* command, const char* flag, Into& into, const char* help) {
  const auto take = [&into, flag](const std::string& text) {
    T value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || *end != '\0' || text[0] == '-' ||
        !std::isfinite(static_cast<double>(value))) {
      throw InputError("{} takes a {}number, zero or more, not '{}'", flag,
                       std::is_integral_v<T> ? "whole " : "", text);
    }
    into = value;
  };
  command->add_option_function<std::string>(flag, take, help)->type_name("N");
}

/// How a target is opened and judged, and --out.
void add_setup(CLI::App* command, Options& options, const char* out_help);
void add_python(CLI::App* command, Options& options);
void add_arch(CLI::App* command, Options& options);
void add_shard(CLI::App* command, Options& options);
void add_baseline(CLI::App* command, Options& options);
void add_jobs(CLI::App* command, Options& options, const char* help);
/// For `fuzz` and `conform`: jobs, shards and resuming.
void add_long_run(CLI::App* command, Options& options);

/// What the user gave a parsed command, less what each shard has a value of its own for.
std::vector<std::string> arguments_for_shards(const CLI::App& command);

}  // namespace kerncheck::cli
