#include "targets/virtual_gpu/environment.hpp"

#include <unistd.h>

#include "core/util/error.hpp"
#include "core/util/text.hpp"
#include "ptx/device/architecture.hpp"
#include "targets/cuda/devices.hpp"
#include "targets/cuda/nvcc.hpp"
#include "targets/python/link.hpp"

namespace kerncheck::virtual_gpu {
namespace {

namespace fs = std::filesystem;

// PyTorch loads the first as it is imported, pytest the second, and JAX the third.
constexpr const char* kEntryPoints =
    "[torch.backends]\nkerncheck = kerncheck_guest:adapt_pytorch\n"
    "[pytest11]\nkerncheck = kerncheck_guest.pytest_plugin\n"
    "[jax_plugins]\nkerncheck = kerncheck_guest.mosaic_gpu\n";

// Packages run nvidia-smi to learn whether there is a GPU, and which. Its variables are set above
// it.
constexpr const char* kSystemManagement = R"sh(
fields= header=1 unit=' MiB' line=
for word; do
  case $word in
    --query-gpu=*) fields=${word#*=} ;;
    --format=*)
      case $word in *noheader*) header= ;; esac
      case $word in *nounits*) unit= ;; esac ;;
  esac
done
[ -n "$fields" ] || { echo "GPU 0: $name (simulated by kerncheck)"; exit 0; }
IFS=,
for field in $fields; do
  case $field in
    name | gpu_name) value=$name ;;
    index) value=0 ;;
    count) value=1 ;;
    compute_cap) value=$capability ;;
    memory.total) value=$memory$unit ;;
    *) echo "kerncheck's nvidia-smi does not know $field" >&2; exit 2 ;;
  esac
  line=${line:+$line, }$value
done
[ -z "$header" ] || echo "$fields" | sed 's/,/, /g'
echo "$line"
)sh";

}  // namespace

int parse_arch(const std::string& name) {
  for (const ptx::Architecture& arch : ptx::kArchitectures) {
    if (name == arch.name() || (arch.number == 90 && name == "sm_90a")) return arch.number;
  }
  throw InputError("the virtual GPU can be {}, but not '{}'",
                   join(ptx::kArchitectures, ", ", &ptx::Architecture::name), name);
}

DeviceInfo describe(int arch) {
  DeviceInfo device = cuda::cpu_device();
  const ptx::Architecture& known =
      *std::ranges::find(ptx::kArchitectures, arch, &ptx::Architecture::number);
  device.name = kDeviceName;
  device.description = fmt::format("an NVIDIA {} ({}), simulated by {}", known.model, known.name(),
                                   device.description);
  return device;
}

Environment::Environment(runtime::Settings settings) {
  add_libraries(settings);
  add_toolkit(settings);
  add_python(settings.arch);
  add_programs(settings.arch);
  variables_[runtime::kSettingsVariable] = nlohmann::json(settings).dump();
}

void Environment::apply() const {
  for (const auto& [name, value] : variables_) setenv(name.c_str(), value.c_str(), 1);
}

void Environment::extend(const std::string& name, const std::string& value, char separator,
                         bool goes_first) {
  const char* inherited = std::getenv(name.c_str());
  std::string& own = variables_.try_emplace(name, inherited ? inherited : "").first->second;
  if (own.empty()) {
    own = value;
  } else {
    own = goes_first ? value + separator + own : own + separator + value;
  }
}

void Environment::add_libraries(runtime::Settings& settings) {
  const fs::path installed = installed_folder() / "lib/virtual-gpu",
                 libraries = folder_.path / "lib", links = folder_.path / "link";
  if (!exists(installed / "libkerncheck_gpu.so"))
    throw Unsupported(
        "this build has no virtual GPU, which needs x86-64, the headers of CUDA 13, libzstd-dev "
        "and liblz4-dev");
  // LD_PRELOAD cannot name a path with a space in it.
  fs::create_directory_symlink(installed, libraries);
  fs::create_directory(links);
  for (const char* name : {"libcudart.so.13", "libcudart.so.12", "libcuda.so.1",
                           "libnvidia-ml.so.1", "libkerncheck_libraries.so"})
    extend("LD_PRELOAD", libraries / name, ':', false);
  for (const auto& [name, library] :
       std::map<std::string, std::string>{{"libcudart.so", "libcudart.so.13"},
                                          {"libcuda.so", "libcuda.so.1"},
                                          {"libcuda.so.1", "libcuda.so.1"},
                                          {"libcublas.so", "libkerncheck_libraries.so"},
                                          {"libcublasLt.so", "libkerncheck_libraries.so"}})
    fs::create_symlink(libraries / library, links / name);
  extend("LIBRARY_PATH", links, ':', false);
  // AddressSanitizer would otherwise insist on being the first library.
  extend("ASAN_OPTIONS", "verify_asan_link_order=0", ':', true);
  variables_["TRITON_LIBCUDA_PATH"] = links;
  variables_["CUDA_VISIBLE_DEVICES"] = "0";
  settings.control_library = libraries / "libkerncheck_gpu.so";
}

void Environment::add_toolkit(runtime::Settings& settings) {
  const std::string arch =
      fmt::format("compute_{}{}", settings.arch, settings.arch == 90 ? "a" : "");
  extend("NVCC_APPEND_FLAGS",
         fmt::format("-DCCCL_DISABLE_CTK_COMPATIBILITY_CHECK -cudart shared -lineinfo -Xcompiler "
                     "-g1 -gencode arch={0},code={0}",
                     arch),
         ' ', false);
  try {
    const fs::path tools = cuda::find_nvcc().parent_path();
    extend("PATH", tools, ':', false);
    // pip's toolkit has no lib64, where its nvcc looks.
    extend("LIBRARY_PATH", tools.parent_path() / "lib", ':', false);
    settings.ptxas = tools / "ptxas";
    settings.library_folders = cuda::toolkit_folders();
  } catch (const Unsupported&) {
    // The command may need no compiler.
    settings.ptxas.clear();
  }
  settings.library_folders.insert(settings.library_folders.end(),
                                  {"/triton/language/", "/torch/include/", "/torch/_inductor/"});
}

void Environment::add_programs(int arch) {
  const ptx::Architecture& known =
      *std::ranges::find(ptx::kArchitectures, arch, &ptx::Architecture::number);
  const fs::path program = folder_.path / "bin/nvidia-smi";
  write_file(program,
             fmt::format("#!/bin/sh\nname='NVIDIA {}' capability={}.{} memory={}{}", known.model,
                         arch / 10, arch % 10, known.memory_bytes() >> 20, kSystemManagement));
  fs::permissions(program, fs::perms::owner_all);
  extend("PATH", program.parent_path(), ':', true);
}

void Environment::add_python(int arch) {
  const fs::path packages = folder_.path / "python",
                 record = packages / "kerncheck_guest-0.dist-info";
  write_file(record / "METADATA", "Name: kerncheck_guest\nVersion: 0\n");
  write_file(record / "entry_points.txt", kEntryPoints);
  fs::create_directory_symlink(python::package_folder().parent_path() / "kerncheck_guest",
                               packages / "kerncheck_guest");
  extend("PYTHONPATH", packages, ':', true);

  fs::path caches = cache_folder() / fmt::format("virtual-sm_{}", arch);
  std::error_code ignored;
  fs::create_directories(caches, ignored);
  if (access(caches.c_str(), W_OK) != 0) caches = folder_.path;
  variables_.insert({{"TRITON_CACHE_DIR", caches / "triton"},
                     {"TORCHINDUCTOR_CACHE_DIR", caches / "inductor"},
                     {"TORCH_EXTENSIONS_DIR", caches / "extensions"},
                     {"TORCH_CUDA_ARCH_LIST",
                      fmt::format("{}.{}{}+PTX", arch / 10, arch % 10, arch == 90 ? "a" : "")},
                     {"TORCH_DEVICE_BACKEND_AUTOLOAD", "1"},
                     // Each tensor is then an allocation of its exact size.
                     {"PYTORCH_NO_CUDA_MEMORY_CACHING", "1"},
                     {"TORCH_DISABLE_NATIVE_JIT", "1"},
                     // Inductor then launches and times its kernels through Triton.
                     {"TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER", "0"},
                     {"TORCHINDUCTOR_USE_EXPERIMENTAL_BENCHMARKER", "0"},
                     // Only Mosaic GPU's kernels leave the CPU.
                     {"JAX_PLATFORMS", "cpu"},
                     // Triton's interpreter would run the kernels unchecked.
                     {"TRITON_INTERPRET", "0"},
                     {"TRITON_DISABLE_LINE_INFO", "0"}});
}

}  // namespace kerncheck::virtual_gpu
