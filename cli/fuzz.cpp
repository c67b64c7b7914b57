// `kerncheck fuzz`: searches the given targets for a time, or for a number of cases.

#include "cli/run.hpp"
#include "core/util/error.hpp"

namespace kerncheck::cli {

static constexpr double kDefaultSeconds = 10;

int fuzz(const Options& options) {
  for (size_t i = 0; i < options.corpora.size(); ++i) {
    const std::filesystem::path folder = options.corpora[i];
    if (!is_directory(folder) && (i > 0 || exists(folder)))
      throw InputError("--corpus: there is no folder {}", folder.string());
  }
  Options own = options;
  if (!own.plan.runs && !own.plan.seconds) own.plan.seconds = kDefaultSeconds;
  return search(std::move(own));
}

}  // namespace kerncheck::cli
