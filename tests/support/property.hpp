#pragma once

// Runs RapidCheck properties inside GoogleTest, with a seed that a failure prints.

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <sstream>

namespace kerncheck {

/// Checks a RapidCheck property with a fixed seed, or with that of RC_PARAMS if it is set.
template <class Property>
void check_property(int cases, const Property& property) {
  rc::detail::TestParams params = rc::detail::configuration().testParams;
  if (!std::getenv("RC_PARAMS")) {
    params.seed = 1;
    params.maxSuccess = cases;
  }
  const rc::detail::TestResult result =
      rc::detail::checkTestable(property, rc::detail::TestMetadata{}, params);
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << "seed " << params.seed << '\n'
                                                      << message.str();
}

inline rc::Gen<uint64_t> any_word() {
  return rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<uint64_t>());
}

inline rc::Gen<std::vector<uint64_t>> any_words(size_t count) {
  return rc::gen::container<std::vector<uint64_t>>(count, any_word());
}

}  // namespace kerncheck
