#pragma once

// The two exceptions that reach the user as messages. Both take a format string and its arguments.

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace kerncheck {

/// Bad usage or a bad input file. The message names the cause.
class InputError : public std::runtime_error {
 public:
  template <class... Args>
  explicit InputError(fmt::format_string<Args...> text, Args&&... args)
      : std::runtime_error(fmt::format(text, std::forward<Args>(args)...)) {}
};

/// Valid input that kerncheck cannot check. It makes a run inconclusive, never a pass.
class Unsupported : public std::runtime_error {
 public:
  template <class... Args>
  explicit Unsupported(fmt::format_string<Args...> text, Args&&... args)
      : std::runtime_error(fmt::format(text, std::forward<Args>(args)...)) {}
};

/// The code under test has declined a case on purpose, as with an assertion on its arguments.
class Refused : public Unsupported {
 public:
  using Unsupported::Unsupported;
};

/// Runs `action`, and puts `context` in front of any InputError from it.
template <class Action>
auto in_context(const std::string& context, Action&& action) {
  try {
    return std::forward<Action>(action)();
  } catch (const InputError& error) {
    throw InputError("{}: {}", context, error.what());
  }
}

}  // namespace kerncheck
