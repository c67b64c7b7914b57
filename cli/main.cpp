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

// "512M" or "2GB", in powers of 1024. A bare number is MiB.
double parse_memory(const std::string& text) {
  double amount = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
  const std::string unit = CLI::detail::to_lower(CLI::detail::trim_copy(end));
  const size_t power = unit.empty() ? 1 : std::string_view("kmgt").find(unit[0]);
  const std::string rest = unit.substr(unit.empty() ? 0 : 1);
  if (error == std::errc{} && power != std::string::npos &&
      (rest.empty() || rest == "b" || rest == "ib")) {
    if (const double bytes = std::ldexp(amount, 10 * static_cast<int>(power + 1)); bytes >= 0x1p20)
      return bytes;
  }
  throw InputError("--memory takes a size of 1M or more, such as 512M or 2G, not '{}'", text);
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
  command
      ->add_option_function<std::string>(
          "--memory",
          [&options](const std::string& text) { options.setup.memory = parse_memory(text); },
          "What the oracle may use beside the tensors, such as 256M (default: 1G)")
      ->type_name("SIZE");
  command
      ->add_option_function<std::string>(
          "--python",
          [&options](const std::string& path) {
            options.setup.interpreter = std::make_shared<python::Interpreter>(path);
            options.setup.python = path;
          },
          "The interpreter for Python functions and frameworks; it needs numpy and ml_dtypes")
      ->type_name("PATH");
}

void add_verify(CLI::App* command, Options& options) {
  python::Pair& pair = options.pair;
  command->add_option("--candidate", pair.candidate, "file.py:name or module:name")->required();
  command->add_option("--reference", pair.reference, "The same; it is traced, and audited too");
  command
      ->add_option("--shapes", pair.shapes,
                   "The inputs' shapes, as in '[(16,64),(64,8)]' or '[(m,k),(k,8)]'")
      ->required();
  command->add_option("--dtype", pair.dtypes, "One for all inputs, or one for each (default: f32)")
      ->delimiter(',');
  command->add_option("--spec", pair.spec, "What both must compute, as in 'y = matmul(a, b)'");
  command->add_option("--dim", pair.dims,
                      "The range of a named size, as in m=1..256 (default: 1..64)");
  command->add_option("--arrays", pair.arrays, "What the functions take (default: found by trying)")
      ->check(CLI::IsMember({"numpy", "torch", "jax"}));
  command->add_option("--strides", pair.strides, "The inputs' layouts (default: contiguous)")
      ->check(CLI::IsMember({"contiguous", "rows", "any"}));
  Audit& audit = options.audit;
  command->add_option("--tier", audit.tier, "How many cases (default: presubmit)")
      ->check(CLI::IsMember({"quick", "presubmit", "deep"}));
  command->add_option("--regimes", audit.regimes, "Only these kinds of input; see `list regimes`")
      ->delimiter(',');
  add_number<int64_t>(command, "--runs", audit.runs, "Cases to run, in place of the tier's number");
  add_number<uint64_t>(command, "--seed", audit.seed, "Other cases (default: 0)");
  command->add_flag("--fail-fast", options.plan.fail_fast, "Stop at the first finding");
  auto* saved =
      command
          ->add_option("--suite", audit.suite, "Runs the inputs in this .npz in place of new ones")
          ->type_name("FILE");
  command->add_option("--save-suite", audit.save_suite, "Saves the inputs as a .npz")
      ->type_name("FILE")
      ->excludes(saved);
}

int run(int argc, char** argv) {
  Options options;
  options.plan.seed = std::random_device()();
  CLI::App app(
      "Fuzzes kernels, tensor compilers and quantizers against an exact oracle, with or without a "
      "GPU.",
      "kerncheck");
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
  search
      ->add_option("target", options.targets,
                   "A target file, or a built-in target such as jax or qwix")
      ->required()
      ->expected(1);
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
  suite->add_option("targets", options.targets,
                    "Target files or built-in targets (default: the bundled kernels)");
  suite->add_option("--corpus", options.corpus, "A folder of saved findings to run first")
      ->check(CLI::ExistingDirectory);
  add_setup(suite, options, default_out);

  for (CLI::App* replay :
       {command("repro", repro, "Replay one finding"),
        command("reduce", reduce, "Shrink a finding further, in place unless --out is given")}) {
    replay->add_option("finding", options.finding, "A finding's .json file")->required();
    replay->add_option("--target", options.targets, "Another target to try it on")
        ->expected(1)
        ->allow_extra_args(false);
    add_setup(replay, options, "Receives report.json and findings/");
  }

  app.get_subcommand("repro")
      ->add_option("--emit", options.emit,
                   "Writes a program that needs no kerncheck: .cu for a kernel, .py for a graph")
      ->type_name("FILE");

  CLI::App* pair = command("verify", verify, "Judge a Python function, and audit its reference");
  add_verify(pair, options);
  add_setup(pair, options, default_out);

  CLI::App* saved = command("judge", judge, "Judge tensors that were saved elsewhere");
  saved->add_option("target", options.targets, "A target file; it needs no kernel")
      ->required()
      ->expected(1)
      ->allow_extra_args(false);
  saved
      ->add_option("tensors", options.tensors,
                   "NAME=FILE, a FILE of named arrays, or DIMENSION=NUMBER")
      ->required();
  add_setup(saved, options, default_out);

  CLI::App* every = command("sweep", sweep, "Run a unary C function on every input");
  every->add_option("function", options.unary.function, "LIBRARY:SYMBOL")->required();
  every->add_option("--op", options.unary.op, "An op, or an expression in x")->required();
  every->add_option("--dtype", options.unary.dtype, "Of 32 bits or fewer (default: f32)");
  every->add_flag("--bits", options.unary.as_bits, "An f16 is passed as uint16_t, not _Float16");
  add_setup(every, options, default_out);

  CLI::App* draft = command("init", init, "Draft a target file from a kernel's signature");
  draft->add_option("file", options.targets, "A CUDA source, or a .py file with Triton kernels")
      ->required()
      ->expected(1);
  draft->add_option("--kernel", options.kernel, "Only this one (default: a file for each)")
      ->type_name("NAME");
  draft->add_option("--out", options.out, "Receives KERNEL.toml (default: this folder)")
      ->type_name("DIR");

  command("list", list, "List the bundled targets, ops, dtypes, regimes and contracts")
      ->add_option("topic", options.topic)
      ->check(CLI::IsMember({"targets", "ops", "dtypes", "regimes", "patterns", "contracts"}));
  command("doctor", doctor, "Say what this machine can run");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    throw InputError("{}; see --help", error.what());
  }
  if (!chosen) throw InputError("name a command\n\n{}", app.help());
  if (!options.plan.runs && !options.plan.seconds) options.plan.seconds = kDefaultSeconds;
  if (options.out.empty() && chosen != repro && chosen != reduce && chosen != init)
    options.out = "out";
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
