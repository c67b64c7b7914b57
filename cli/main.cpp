#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <random>

#include "cli/commands.hpp"
#include "core/error.hpp"
#include "reports/terminal.hpp"

namespace kerncheck::cli {
namespace {

constexpr int kBadInput = 2;
constexpr int kInconclusive = 3;
constexpr double kDefaultSeconds = 10;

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

void add_setup(CLI::App* command, Options& options, const char* out_help) {
  command->add_option("--out", options.out, out_help)->type_name("DIR");
  add_choice(
      command, "--device", options.setup.device,
      {{"auto", DeviceChoice::automatic}, {"cpu", DeviceChoice::cpu}, {"gpu", DeviceChoice::gpu}},
      "Where the kernel runs; auto takes a GPU if there is one");
  command->add_option("--contract", options.setup.contract, "Replaces the target file's contract")
      ->type_name("NAME");
  add_choice(command, "--oracle", options.setup.mpfr_only, {{"auto", false}, {"mpfr", true}},
             "mpfr judges every case without the float64 fast path");
}

int run(int argc, char** argv) {
  Options options;
  options.plan.seed = std::random_device()();
  CLI::App app("Fuzzes a GPU kernel against an exact oracle, with or without a GPU.", "kerncheck");
  app.footer("Exit codes: 0 pass, 1 fail, 2 bad usage or input, 3 inconclusive.");
  app.set_version_flag("--version", KERNCHECK_VERSION);
  app.require_subcommand(0, 1);
  int (*chosen)(const Options&) = nullptr;
  const auto command = [&](const char* name, int (*function)(const Options&), const char* help) {
    return app.add_subcommand(name, help)->callback([&chosen, function] { chosen = function; });
  };
  const char* const default_out = "Receives report.json and findings/ (default: out)";

  CLI::App* search =
      command("fuzz", fuzz, "Search until the budget ends; shrink and save each finding");
  search->add_option("target", options.targets, "A target file")->required()->expected(1);
  add_number<double>(search, "--time", options.plan.seconds,
                     "Seconds to search (default: 10, unless --runs is given)");
  add_number<int64_t>(search, "--runs", options.plan.runs, "Cases to run");
  add_number<uint64_t>(search, "--seed", options.plan.seed, "Repeats an earlier run");
  search->add_flag("--fail-fast", options.plan.fail_fast, "Stop at the first finding");
  add_choice(search, "--engine", options.plan.engine,
             {{"libfuzzer", Engine::libfuzzer}, {"rapidcheck", Engine::rapidcheck}},
             "libfuzzer, the default, is guided by the kernel's coverage");
  add_setup(search, options, default_out);

  CLI::App* suite = command("conform", conform, "Run the fixed suite and the saved cases");
  suite->add_option("targets", options.targets, "Target files (default: the bundled kernels)");
  suite->add_option("--corpus", options.corpus, "A folder of saved findings to run first")
      ->check(CLI::ExistingDirectory);
  add_setup(suite, options, default_out);

  for (CLI::App* replay :
       {command("repro", repro, "Replay one finding"),
        command("reduce", reduce, "Shrink a finding further, in place unless --out is given")}) {
    replay->add_option("finding", options.finding, "A finding's .json file")->required();
    replay->add_option("--target", options.targets, "Another target file to try it on")
        ->expected(1)
        ->allow_extra_args(false);
    add_setup(replay, options, "Receives report.json and findings/");
  }

  command("list", list, "List the bundled targets, ops, dtypes, regimes and contracts")
      ->add_option("topic", options.topic)
      ->check(CLI::IsMember({"targets", "ops", "dtypes", "regimes", "contracts"}));
  command("doctor", doctor, "Say what this machine can run");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    throw InputError("{}; see --help", error.what());
  }
  if (!chosen) throw InputError("name a command\n\n{}", app.help());
  if (!options.plan.runs && !options.plan.seconds) options.plan.seconds = kDefaultSeconds;
  if (options.out.empty() && (chosen == fuzz || chosen == conform)) options.out = "out";
  return chosen(options);
}

int complain(const std::exception& error, int code) {
  std::fprintf(stderr, "kerncheck: %s\n", printable(error.what()).c_str());
  return code;
}

}  // namespace
}  // namespace kerncheck::cli

int main(int argc, char** argv) {
  namespace cli = kerncheck::cli;
  try {
    return cli::run(argc, argv);
  } catch (const kerncheck::InputError& error) {
    return cli::complain(error, cli::kBadInput);
  } catch (const std::filesystem::filesystem_error& error) {
    return cli::complain(error, cli::kBadInput);
  } catch (const std::exception& error) {
    return cli::complain(error, cli::kInconclusive);
  }
}
