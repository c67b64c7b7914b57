// Parses the command line, and turns errors into exit codes.

#include <fmt/core.h>
#include <csignal>

#include <random>

#include "cli/flags.hpp"
#include "core/util/error.hpp"
#include "reports/terminal.hpp"
#include "runs/out_folder.hpp"

namespace kerncheck::cli {
namespace {

constexpr int kBadInput = 2;
constexpr int kInconclusive = 3;
constexpr const char* kDefaultOut = "out";

void add_run(CLI::App* command, Options& options, const char* out_help) {
  runtime::Settings& gpu = options.virtual_gpu;
  command->add_option("command", options.command, "The program and its arguments, after --")
      ->required();
  command->positionals_at_end();
  add_arch(command, options);
  add_number<uint64_t>(command, "--seed", gpu.seed,
                       "Other orders of blocks and warps (default: 0)");
  command
      ->add_option("--kernel", gpu.kernels,
                   "Checks only the kernels with such a name, as in 'scan*'")
      ->allow_extra_args(false)
      ->type_name("PATTERN");
  add_number<int64_t>(command, "--max-launches", gpu.max_launches,
                      "Checks only so many launches of each kernel in a process");
  command->add_option("--out", options.out, out_help)->type_name("DIR");
}

void add_verify(CLI::App* command, Options& options) {
  python::VerifyOptions& pair = options.pair;
  command
      ->add_option("--candidate", pair.candidate,
                   "file.py:name or module:name; or a file or folder in KernelBench's convention")
      ->required();
  add_shard(command, options);
  command->add_option("--reference", pair.reference, "The same; it is traced, and audited too");
  command->add_option("--shapes", pair.shapes,
                      "The inputs' shapes, as in '[(16,64),(64,8)]' or '[(m,k),(k,8)]'");
  command->add_option("--dtype", pair.dtypes, "One for all inputs, or one for each (default: f32)")
      ->delimiter(',');
  command->add_option("--spec", pair.spec, "What both must compute, as in 'y = matmul(a, b)'");
  command->add_option("--dim", pair.dims,
                      "The range of a named size, as in m=1..256 (default: 1..64)");
  command->add_option("--arrays", pair.arrays, "What the functions take (default: found by trying)")
      ->check(CLI::IsMember({"numpy", "torch", "jax"}));
  command->add_option("--strides", pair.strides, "The inputs' layouts (default: contiguous)")
      ->check(CLI::IsMember({"contiguous", "rows", "any", "expanded"}));
  command->add_flag("--grad", pair.grad, "Also judge the gradient of each floating-point input");
  TierOptions& audit = options.audit;
  command->add_option("--tier", audit.tier, "How many cases (default: presubmit)")
      ->check(CLI::IsMember({"quick", "presubmit", "deep"}));
  command->add_option("--regimes", audit.regimes, "Only these kinds of input; see `list regimes`")
      ->delimiter(',');
  add_number<int64_t>(command, "--runs", audit.runs, "Cases to run, in place of the tier's number");
  add_number<double>(command, "--time", audit.seconds,
                     "Seconds to run, in place of the tier's number of cases");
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

void add_tags(CLI::App* command, Options& options, const char* out_help) {
  command
      ->add_option("model", options.model.model,
                   "A .onnx file; or file.py:name, which returns a model and its example inputs")
      ->required();
  command
      ->add_option("--inputs", options.model.inputs,
                   "For a .onnx file: example inputs, as .npz, .npy or .safetensors")
      ->type_name("FILE");
  command
      ->add_option("--reference", options.model.reference,
                   "The float model, named likewise; stored weights are compared with its own")
      ->type_name("MODEL");
  command->add_option("--out", options.out, out_help)->type_name("DIR");
  add_python(command, options);
}

// Whatever becomes of this run, even a mistake in its flags, an earlier pass in its folder must not
// stand for it. `report` is left out, since it may be about to read that folder.
void retire_earlier_passes(const CLI::App& app) {
  if (app.get_subcommands().empty()) return;
  const CLI::App& command = *app.get_subcommands()[0];
  const CLI::Option* out = command.get_option_no_throw("--out");
  const std::string& name = command.get_name();
  if (!out || name == "init" || name == "report" ||
      (out->empty() && (name == "repro" || name == "reduce")))
    return;
  const std::filesystem::path folder = out->empty() ? kDefaultOut : out->results().back();
  if (is_directory(folder)) OutFolder(folder).retire_earlier_passes();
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
  const char* const default_out = "Receives the reports and findings/ (default: out)";

  CLI::App* whole =
      command("run", run_command, "Run a command on a virtual GPU, with every checker on");
  add_run(whole, options, default_out);

  CLI::App* search =
      command("fuzz", fuzz, "Search until the budget ends; shrink and save each finding");
  search
      ->add_option("target", options.targets,
                   "A target file, or a built-in target such as jax or qwix")
      ->required();
  add_number<double>(search, "--time", options.plan.seconds,
                     "Seconds to search (default: 10, unless --runs is given)");
  add_number<int64_t>(search, "--runs", options.plan.runs, "Cases to run");
  add_number<uint64_t>(search, "--seed", options.plan.seed, "Repeats an earlier run");
  search->add_flag("--fail-fast", options.plan.fail_fast, "Stop at the first finding");
  add_choice(search, "--engine", options.plan.engine,
             {{"libfuzzer", &kLibFuzzerEngine}, {"rapidcheck", &kRapidCheckEngine}},
             "libfuzzer, the default, is guided by the kernel's coverage");
  search
      ->add_option("--corpus", options.corpora,
                   "Runs the cases kept there first, and keeps new ones; further folders are "
                   "merged into the first")
      ->allow_extra_args(false)
      ->type_name("DIR");
  add_long_run(search, options);
  add_setup(search, options, default_out);

  CLI::App* suite = command("conform", conform, "Run the fixed suite and the saved cases");
  suite->add_option("targets", options.targets,
                    "Target files or built-in targets (default: the bundled kernels)");
  suite->add_option("--corpus", options.corpora, "A folder of saved cases to run first")
      ->allow_extra_args(false)
      ->check(CLI::ExistingDirectory);
  suite
      ->add_option("--cases", options.plan.only,
                   "Only these, as in 'add/f16/*'; a name is op/dtype/layout/start/regime")
      ->allow_extra_args(false)
      ->type_name("PATTERN");
  add_long_run(suite, options);
  add_setup(suite, options, default_out);

  for (CLI::App* replay :
       {command("repro", repro, "Replay one finding"),
        command("reduce", reduce, "Shrink a finding further, in place unless --out is given")}) {
    replay->add_option("finding", options.finding, "A finding's .json file")->required();
    replay->add_option("--target", options.targets, "Another target to try it on")
        ->expected(1)
        ->allow_extra_args(false);
    add_setup(replay, options, "Receives the reports and findings/");
  }

  app.get_subcommand("repro")
      ->add_option(
          "--emit", options.emit,
          "Writes a program that needs no kerncheck: .cu for a CUDA kernel, .py for all else")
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

  CLI::App* model = command("tags", tags, "Say what is quantized in a model, and what went wrong");
  add_tags(model, options, default_out);

  CLI::App* every = command("sweep", sweep, "Run a unary C function on every input");
  every->add_option("function", options.unary.function, "LIBRARY:SYMBOL")->required();
  every->add_option("--op", options.unary.op, "An op, or an expression in x")->required();
  every->add_option("--dtype", options.unary.dtype, "Of 32 bits or fewer (default: f32)");
  every->add_flag("--bits", options.unary.as_bits, "An f16 is passed as uint16_t, not _Float16");
  add_jobs(every, options, "Processes that share the inputs (default: one for each core)");
  add_setup(every, options, default_out);

  CLI::App* merged = command("report", report, "Merge runs and shards into one report");
  merged->add_option("folders", options.targets, "Those that --out named, or a folder above them")
      ->required();
  merged->add_option("--out", options.out, default_out)->type_name("DIR");

  for (CLI::App* judging :
       {whole, search, suite, app.get_subcommand("repro"), pair, saved, model, every, merged})
    add_baseline(judging, options);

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
    retire_earlier_passes(app);
    throw InputError("{}; see --help", error.what());
  } catch (const InputError&) {
    retire_earlier_passes(app);
    throw;
  }
  if (!chosen) throw InputError("name a command\n\n{}", app.help());
  options.has_seed = search->count("--seed") > 0;
  options.forwarded = arguments_for_shards(*app.get_subcommands()[0]);
  if (options.out.empty() && chosen != repro && chosen != reduce && chosen != init)
    options.out = kDefaultOut;
  retire_earlier_passes(app);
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
  std::signal(SIGXFSZ, SIG_IGN);  // A write past `ulimit -f` then fails, as on a full disk.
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
