// `kerncheck tags`: checks the tags in a user's own quantized model.

#include "cli/run.hpp"
#include "core/results/codec.hpp"
#include "reports/terminal.hpp"

namespace kerncheck::cli {
namespace {

// "model" for model.onnx, and "build" for models.py:build.
std::string name_of_model(const std::string& model) {
  const size_t colon = model.rfind(':');
  if (colon != std::string::npos && !std::filesystem::exists(model)) return model.substr(colon + 1);
  return std::filesystem::path(model).stem();
}

std::string arguments_of_tags(const Options& options) {
  std::string text = shell_word(options.model.model);
  for (const auto& [flag, value] : {std::pair{"--inputs", options.model.inputs},
                                    {"--reference", options.model.reference},
                                    {"--python", options.setup.python}}) {
    if (!value.empty()) text += fmt::format(" {} {}", flag, shell_word(value));
  }
  return text;
}

}  // namespace

int tags(const Options& options) {
  const std::string name = name_of_model(options.model.model);
  const std::string arguments = arguments_of_tags(options);
  Run run(options, std::nullopt);
  run.judged(name, [&] {
    auto [result, hides_nothing] =
        check_model(options.model, name, arguments, *options.setup.interpreter);
    // The same command is the replay of a finding in a model, and so can show that it is fixed.
    for (const Finding& known : run.baseline().cases_of(name)) {
      const std::string signature = known.defect.signature();
      if (!hides_nothing || known.model_arguments != arguments) continue;
      result.coverage.note_saved(signature, case_key(known),
                                 std::ranges::none_of(result.findings, [&](const Finding& found) {
                                   return found.shows_as(signature);
                                 }));
    }
    return std::move(result);
  });
  return run.finish();
}

}  // namespace kerncheck::cli
