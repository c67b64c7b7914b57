// Finds the function behind each name that the stand-in libraries export.

#include <dlfcn.h>

#include "runtime/api/shared.hpp"

namespace kerncheck::runtime {
namespace {

void* own_function(const std::string& name) {
  static void* const self = [] {
    Dl_info found{};
    dladdr(reinterpret_cast<void*>(&the_gpu), &found);
    return dlopen(found.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  }();
  return dlsym(self, name.c_str());
}

int missing_from_cuda() { return last_error() = cudaErrorNotSupported; }

int missing_from_cublas() { return 15; }

int missing_from_nvml() { return 3; }

}  // namespace

void* driver_function(const char* name) {
  static void* const stand_in = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  for (const char* version : {"_v2", ""}) {
    if (const std::string full = fmt::format("{}{}", name, version); own_function(full))
      return dlsym(stand_in, full.c_str());
  }
  return dlsym(stand_in, name);
}

extern "C" void* kerncheck_find_function(const char* exported, int cuda_major) {
  std::string name = exported;
  if (name.ends_with("_ptsz") || name.ends_with("_ptds")) {
    name.resize(name.size() - 5);
    status_of(
        [](Gpu& gpu) {
          gpu.reporter.note(kCommandTarget,
                            "the default streams of all threads were taken for one, so races "
                            "between them were not checked");
        },
        AfterFault::works);
  }
  // NVML only describes the GPU, so what it cannot say leaves nothing unchecked.
  if (name.starts_with("nvml")) {
    void* function = own_function(name.substr(0, name.find("_v2")));
    return function ? function : reinterpret_cast<void*>(missing_from_nvml);
  }
  // A function that CUDA 13 changed has a twin for CUDA 12.
  for (const std::string& candidate : {fmt::format("{}_cuda{}", name, cuda_major), name}) {
    if (void* function = own_function(candidate)) return function;
  }
  status_of([&](Gpu& gpu) { gpu.reporter.doubt(kCommandTarget, "the virtual GPU lacks " + name); },
            AfterFault::works);
  return reinterpret_cast<void*>(name.starts_with("cublas") ? missing_from_cublas
                                                            : missing_from_cuda);
}

}  // namespace kerncheck::runtime
