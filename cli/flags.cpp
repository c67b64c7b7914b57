#include "cli/flags.hpp"

#include <set>

#include "targets/virtual_gpu/environment.hpp"

namespace kerncheck::cli {
namespace {

constexpr int64_t kMaxJobs = 1024;
constexpr double kMaxCaseSeconds = 1e5;

// "512M" or "2GB", in powers of 1024. A bare number is MiB.
double parse_memory(const char* flag, const std::string& text) {
  double amount = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
  const std::string unit = CLI::detail::to_lower(CLI::detail::trim_copy(end));
  const size_t power = unit.empty() ? 1 : std::string_view("kmgt").find(unit[0]);
  const std::string rest = unit.substr(unit.empty() ? 0 : 1);
  if (error == std::errc{} && power != std::string::npos &&
      (rest.empty() || rest == "b" || rest == "ib")) {
    if (const double bytes = std::ldexp(amount, 10 * static_cast<int>(power + 1));
        bytes >= 0x1p20 && bytes <= 0x1p60)
      return bytes;
  }
  throw InputError("{} takes a size of 1M or more, such as 512M or 2G, not '{}'", flag, text);
}

template <class Into>
void add_memory(CLI::App* command, const char* flag, Into& into, const char* help) {
  const auto take = [&into, flag](const std::string& text) { into = parse_memory(flag, text); };
  command->add_option_function<std::string>(flag, take, help)->type_name("SIZE");
}

// CI systems count from 0 or from 1, so N/N is taken to be 0/N.
Shard parse_shard(const std::string& text) {
  Shard shard;
  const char* const end = text.data() + text.size();
  const auto [slash, error] = std::from_chars(text.data(), end, shard.index);
  if (error == std::errc{} && *slash == '/') {
    const auto [rest, second_error] = std::from_chars(slash + 1, end, shard.count);
    if (second_error == std::errc{} && rest == end && shard.index >= 0 &&
        shard.index <= shard.count && shard.count >= 1 && shard.count <= Shard::kMaxCount)
      return {shard.index % shard.count, shard.count};
  }
  throw InputError(
      "--shard takes I/N, such as 2/8, with I from 0 to N and N from 1 to {}, not '{}'",
      Shard::kMaxCount, text);
}

}  // namespace

void add_arch(CLI::App* command, Options& options) {
  const auto take = [&options](const std::string& name) {
    options.setup.arch = virtual_gpu::parse_arch(name);
  };
  command->add_option_function<std::string>("--arch", take,
                                            "What the virtual GPU stands in for (default: sm_80)");
}

void add_shard(CLI::App* command, Options& options) {
  const auto take = [&options](const std::string& text) { options.plan.shard = parse_shard(text); };
  command
      ->add_option_function<std::string>("--shard", take,
                                         "Does one of N parts of the work; `report` merges them")
      ->type_name("I/N");
}

void add_setup(CLI::App* command, Options& options, const char* out_help) {
  command->add_option("--out", options.out, out_help)->type_name("DIR");
  add_choice(command, "--device", options.setup.device,
             {{"auto", DeviceChoice::automatic},
              {"cpu", DeviceChoice::cpu},
              {"gpu", DeviceChoice::gpu},
              {"virtual", DeviceChoice::virtual_gpu}},
             "Where the kernel runs; auto takes a GPU if there is one, and virtual gives a Python "
             "function a simulated one");
  add_arch(command, options);
  command->add_option("--contract", options.setup.contract, "Replaces the target file's contract")
      ->type_name("NAME");
  add_choice(command, "--oracle", options.setup.mpfr_only, {{"auto", false}, {"mpfr", true}},
             "mpfr judges every case without the float64 fast path");
  add_memory(command, "--memory", options.setup.memory,
             "What the oracle may use beside the tensors, such as 256M (default: 1G)");
  add_memory(command, "--case-memory", options.setup.limits.bytes,
             "A C or Python function that takes more for one case has a finding");
  command
      ->add_option_function<double>(
          "--case-time",
          [&options](double seconds) {
            if (!(seconds >= 1e-3 && seconds <= kMaxCaseSeconds))
              throw InputError("--case-time takes from 0.001 to {:.0f} seconds, not {}",
                               kMaxCaseSeconds, seconds);
            options.setup.limits.seconds = seconds;
          },
          "A case that takes longer is a hang, or on the executor inconclusive")
      ->type_name("SECONDS");
  add_python(command, options);
}

void add_python(CLI::App* command, Options& options) {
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

void add_baseline(CLI::App* command, Options& options) {
  auto* file =
      command
          ->add_option("--baseline", options.baseline, "Known findings, which do not fail the run")
          ->type_name("FILE");
  auto* update = command
                     ->add_flag("--update-baseline", options.updates_baseline,
                                "Adds the new findings to it, and removes the fixed ones")
                     ->needs(file);
  command->add_option("--reason", options.reason, "Why the new findings are accepted")
      ->needs(update);
}

void add_jobs(CLI::App* command, Options& options, const char* help) {
  command
      ->add_option_function<int64_t>(
          "--jobs", [&options](int64_t jobs) { options.jobs = jobs; }, help)
      ->check(CLI::Range(int64_t{1}, kMaxJobs))
      ->type_name("N");
}

void add_long_run(CLI::App* command, Options& options) {
  add_jobs(command, options,
           "Processes that share the work (default: 1, or on a cluster one for each thread)");
  add_shard(command, options);
  command->add_option("--scheduler", options.scheduler, "Runs the jobs on this Dask cluster")
      ->type_name("ADDRESS");
  command->add_flag("--resume", options.resumes,
                    "Goes on with the run in --out, if that was cut short");
}

std::vector<std::string> arguments_for_shards(const CLI::App& command) {
  const std::set<std::string> own{
      "--out", "--seed", "--jobs", "--shard", "--scheduler", "--update-baseline", "--reason"};
  std::vector<std::string> flags{command.get_name()}, targets{"--"};
  for (const CLI::Option* option : command.get_options()) {
    const std::string name = option->get_name();
    for (const std::string& value : option->results()) {
      if (own.contains(name) || (name == "--baseline" && !std::filesystem::exists(value))) continue;
      if (option->get_positional()) {
        targets.push_back(value);
      } else {
        flags.push_back(option->get_expected_max() == 0 ? name : fmt::format("{}={}", name, value));
      }
    }
  }
  if (targets.size() > 1) flags.insert(flags.end(), targets.begin(), targets.end());
  return flags;
}

}  // namespace kerncheck::cli
