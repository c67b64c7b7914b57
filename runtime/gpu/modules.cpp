#include "runtime/gpu/modules.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>

#include "core/util/error.hpp"
#include "core/util/text.hpp"
#include "ptx/device/launch_limits.hpp"
#include "runtime/gpu/images.hpp"

namespace kerncheck::runtime {
namespace {

std::map<uint64_t, std::string>& sources_of_cubins() {
  static auto* const sources = new std::map<uint64_t, std::string>;
  return *sources;
}

std::optional<int> registers_by_ptxas(const Settings& settings, const std::string& ptx) {
  const int file = memfd_create("kernel", MFD_CLOEXEC);
  if (settings.ptxas.empty() || write(file, ptx.data(), ptx.size()) != std::ssize(ptx))
    return close(file), std::nullopt;
  const std::string command =
      fmt::format("'{}' -v -arch=sm_{}{} /proc/{}/fd/{} -o /dev/null 2>&1",
                  replace_all(settings.ptxas, "'", "'\\''"), settings.arch,
                  ptx.find(".target sm_90a") == std::string::npos ? "" : "a", getpid(), file);
  std::string said;
  // NOLINTNEXTLINE(bugprone-command-processor): the one word from outside is quoted.
  if (std::FILE* output = popen(command.c_str(), "r")) {
    for (int c = 0; (c = std::fgetc(output)) != EOF;) said += static_cast<char>(c);
    pclose(output);
  }
  close(file);
  constexpr std::string_view kBefore = ": Used ";
  const size_t at = said.find(kBefore);
  return at == std::string::npos ? std::nullopt
                                 : std::optional(std::stoi(said.substr(at + kBefore.size())));
}

}  // namespace

std::unique_ptr<Module> Module::load(const Settings& settings, const void* image) {
  auto module = std::make_unique<Module>(settings, nullptr);
  if (is_cubin(image)) {
    module->cubin_ = whole_cubin(image);
    return module;
  }
  module->is_read_ = true;
  for (std::string& text : is_fatbin(image)
                               ? ptx_in_fatbin(image, settings.arch)
                               : std::vector<std::string>{static_cast<const char*>(image)})
    module->sources_.push_back({ptx::KernelIndex(std::move(text))});
  if (!is_fatbin(image)) module->declarations(module->sources_[0]);
  return module;
}

void Module::remember_source(const void* cubin, std::string ptx) {
  sources_of_cubins()[stable_hash(whole_cubin(cubin))] = std::move(ptx);
}

std::string Module::file() const {
  Dl_info found{};
  return fatbin_ && dladdr(fatbin_, &found) != 0
             ? std::filesystem::path(found.dli_fname).filename().string()
             : "module";
}

void Module::read_sources(const std::string& entry) {
  if (is_read_) return;
  std::vector<std::string> texts;
  if (fatbin_) {
    texts = ptx_in_fatbin(fatbin_, settings_.arch);
  } else if (const auto known = sources_of_cubins().find(stable_hash(cubin_));
             known != sources_of_cubins().end()) {
    texts = {known->second};
  } else if (std::string text = ptx_in_tritons_cache(cubin_, entry); !text.empty()) {
    texts = {ptx::without_places_in_inline_asm(text)};
    is_triton_ = true;
  }
  for (std::string& text : texts) sources_.push_back({ptx::KernelIndex(std::move(text))});
  is_read_ = fatbin_ || !texts.empty();
}

ptx::Module& Module::declarations(Source& source) const {
  if (!source.without_kernels)
    source.without_kernels = ptx::parse_module(source.index.text_with_only(""), file() + ".ptx");
  return *source.without_kernels;
}

bool Module::lacks(const std::string& entry) {
  read_sources(entry);
  return !sources_.empty() && std::ranges::none_of(sources_, [&](const Source& source) {
    return source.index.has(entry);
  });
}

uint64_t Module::variable_address(ptx::Device& device, const std::string& name) {
  read_sources("");
  if (sources_.empty())
    throw Unsupported("{} has no PTX for the variable {}; build it under `kerncheck run`", file(),
                      ptx::demangle(name));
  for (Source& source : sources_) {
    const ptx::Module& module = declarations(source);
    if (std::ranges::any_of(module.variables, [&](const ptx::Variable& one) {
          return one.name == name && !one.is_extern;
        }))
      return device.variable_address(module, name);
  }
  throw InputError("there is no variable {}", name);
}

const Kernel::Code& Kernel::code() {
  if (code_) return *code_;
  module_.read_sources(entry_);
  const auto source = std::ranges::find_if(module_.sources_,
                                           [&](const auto& one) { return one.index.has(entry_); });
  const int arch = module_.settings_.arch;
  if (source == module_.sources_.end()) {
    throw Unsupported(
        "{} has no PTX of {} for sm_{} or below; build it under `kerncheck run`, or with "
        "nvcc -cudart shared "
        "-gencode arch=compute_{},code=compute_{}",
        module_.file(), short_name(), arch, arch, arch);
  }
  try {
    ptx::KernelText text{source->index.text_with_only(entry_), module_.file() + ".ptx", entry_,
                         module_.settings_.library_folders};
    ptx::Module parsed = ptx::parse_module(text.ptx, text.module_name);
    // The kernels of one source share its variables.
    parsed.id = module_.declarations(*source).id;
    ptx::DecodedKernel decoded = text.decode(parsed);
    const ptx::Function& function = parsed.functions.at(entry_);
    std::vector<size_t> sizes;
    sizes.reserve(function.parameters.size());
    for (const ptx::Variable& parameter : function.parameters) sizes.push_back(parameter.bytes());
    code_ = std::make_unique<Code>(
        Code{std::move(text), std::move(decoded), sizes, function.required_block,
             std::min(function.max_threads.value_or(kMaxBlockThreads), kMaxBlockThreads),
             parsed.target.size() > 3 ? arch_number(parsed.target) : arch, module_.is_triton_});
  } catch (const InputError& error) {
    throw Unsupported("the PTX of {} cannot be read: {}", short_name(), error.what());
  } catch (const Unsupported& reason) {
    throw Unsupported("{}: {}", short_name(), reason.what());
  }
  return *code_;
}

std::optional<int> Kernel::registers() {
  if (!registers_)
    registers_ = code().is_triton ? registers_in_cubin(module_.cubin_)
                                  : registers_by_ptxas(module_.settings_, code().text.ptx);
  return *registers_;
}

std::string Kernel::short_name() const { return ptx::short_name_of(ptx::demangle(entry_)); }

}  // namespace kerncheck::runtime
