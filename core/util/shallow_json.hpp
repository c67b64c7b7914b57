#pragma once

#include <string_view>

#include "core/util/error.hpp"

namespace kerncheck {

/// Parses JSON from a saved file, and throws InputError if it nests more than 16 levels deep, since
/// copying a very deep value would overflow the stack.
template <class Json>
Json parse_shallow(std::string_view text, bool only_whole_numbers) {
  return Json::parse(text, [&](int depth, typename Json::parse_event_t /*event*/, Json& value) {
    if (depth > 16) throw InputError("it nests more than 16 levels deep");
    if (only_whole_numbers && value.is_number_float())
      throw InputError("{} is not a whole number of 64 bits", value.dump());
    return true;
  });
}

}  // namespace kerncheck
