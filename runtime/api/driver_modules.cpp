// The driver's modules and launches, by which Triton and NVRTC's users run their kernels.

#include <dlfcn.h>

#include "core/util/files.hpp"
#include "runtime/api/shared.hpp"

namespace kerncheck::runtime {
namespace {

constexpr uintmax_t kMaxModuleMib = 1024;

// The arguments come one by one, or in `extra` as one buffer.
void take_buffer(LaunchRequest& request, void** extra) {
  const uint8_t* buffer = nullptr;
  size_t bytes = 0;
  for (; address_of(*extra) != CU_LAUNCH_PARAM_END_AS_INT; extra += 2) {
    if (address_of(extra[0]) == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT)
      buffer = static_cast<const uint8_t*>(extra[1]);
    if (address_of(extra[0]) == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT)
      bytes = *static_cast<size_t*>(extra[1]);
  }
  require(buffer != nullptr);
  request.parameters.assign(buffer, buffer + bytes);
  request.parameters.resize(request.kernel->code().decoded.parameter_bytes);
}

// NVRTC's own function, in whichever copy of it the process has loaded.
template <class Signature>
Signature* nvrtc_function(const char* name) {
  for (const char* library : {"libnvrtc.so.13", "libnvrtc.so.12"}) {
    if (void* handle = dlopen(library, RTLD_NOW | RTLD_NOLOAD))
      return reinterpret_cast<Signature*>(dlsym(handle, name));
  }
  return nullptr;
}

}  // namespace

extern "C" {

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  return driver_call([&](Gpu& gpu) {
    require(image != nullptr);
    try {
      result(handle) = reinterpret_cast<CUmodule>(
          gpu.modules.emplace_back(Module::load(gpu.settings, image)).get());
    } catch (const InputError& error) {
      gpu.reporter.doubt(kCommandTarget,
                         fmt::format("a module's PTX cannot be read: {}", error.what()));
      throw Failure{cudaErrorInvalidPtx};
    }
  });
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned /*count*/,
                            CUjit_option* /*options*/, void** /*values*/) {
  return cuModuleLoadData(module, image);
}
CUresult cuModuleLoadFatBinary(CUmodule* module, const void* image) {
  return cuModuleLoadData(module, image);
}

CUresult cuModuleLoad(CUmodule* module, const char* path) {
  try {
    return cuModuleLoadData(module, read_file(path, kMaxModuleMib).c_str());
  } catch (const InputError&) {
    return CUDA_ERROR_FILE_NOT_FOUND;
  }
}

CUresult cuModuleUnload(CUmodule /*module*/) { return CUDA_SUCCESS; }

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode* mode) {
  *mode = CU_MODULE_LAZY_LOADING;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
  return driver_call([&](Gpu& gpu) {
    Module& module = result(reinterpret_cast<Module*>(handle));
    require(!module.lacks(name), cudaErrorSymbolNotFound);
    result(function) = reinterpret_cast<CUfunction>(&gpu.add_kernel(module, name));
  });
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  const CUresult status = driver_call([&](Gpu& gpu) {
    const auto [first, size] = gpu.place_of(result(reinterpret_cast<Module*>(module)), name);
    if (address) *address = first;
    if (bytes) *bytes = size;
  });
  return status == CUDA_ERROR_INVALID_VALUE ? CUDA_ERROR_NOT_FOUND : status;
}

// With one context, a library is a module and a kernel is a function.
CUresult cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option* /*options*/,
                           void** /*values*/, unsigned /*count*/,
                           CUlibraryOption* /*library_options*/, void** /*library_values*/,
                           unsigned /*library_count*/) {
  return cuModuleLoadData(reinterpret_cast<CUmodule*>(library), image);
}

CUresult cuLibraryUnload(CUlibrary /*library*/) { return CUDA_SUCCESS; }

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  return cuModuleGetFunction(reinterpret_cast<CUfunction*>(kernel),
                             reinterpret_cast<CUmodule>(library), name);
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  return as_driver(cudaGetFuncBySymbol, function, kernel);
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  cudaFuncAttributes all{};
  const CUresult status = as_driver(cudaFuncGetAttributes, &all, function);
  const std::array<size_t, 9> by_number{static_cast<size_t>(all.maxThreadsPerBlock),
                                        all.sharedSizeBytes,
                                        all.constSizeBytes,
                                        all.localSizeBytes,
                                        static_cast<size_t>(all.numRegs),
                                        static_cast<size_t>(all.ptxVersion),
                                        static_cast<size_t>(all.binaryVersion),
                                        0,
                                        static_cast<size_t>(all.maxDynamicSharedSizeBytes)};
  *value = attribute < by_number.size() ? static_cast<int>(by_number[attribute]) : 0;
  return status;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return as_driver(cudaFuncSetAttribute, function, static_cast<cudaFuncAttribute>(attribute),
                   value);
}

CUresult cuFuncSetCacheConfig(CUfunction /*function*/, CUfunc_cache /*wish*/) {
  return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char** name, CUfunction function) {
  return as_driver(cudaFuncGetName, name, function);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     size_t shared) {
  return as_driver(cudaOccupancyMaxActiveBlocksPerMultiprocessor, blocks, function, threads,
                   shared);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* launch, CUfunction function, void** arguments,
                          void** extra) {
  const HostStack stack = HostStack::capture();
  return driver_call([&](Gpu& gpu) {
    LaunchRequest request{&gpu.kernel_of(function),
                          {launch->gridDimX, launch->gridDimY, launch->gridDimZ},
                          {launch->blockDimX, launch->blockDimY, launch->blockDimZ},
                          launch->sharedMemBytes};
    request.stack = stack;
    take_attributes(request,
                    {reinterpret_cast<const cudaLaunchAttribute*>(launch->attrs), launch->numAttrs},
                    gpu);
    if (extra) {
      take_buffer(request, extra);
    } else {
      request.take_arguments(arguments);
    }
    gpu.streams.enqueue(launch->hStream, gpu.launch(std::move(request)));
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream stream, void** arguments, void** extra) {
  const CUlaunchConfig launch{grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream};
  return cuLaunchKernelEx(&launch, function, arguments, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared, CUstream stream,
                                   void** arguments) {
  CUlaunchAttribute cooperative{.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {.cooperative = 1}};
  const CUlaunchConfig launch{grid_x,  grid_y, grid_z, block_x,      block_y,
                              block_z, shared, stream, &cooperative, 1};
  return cuLaunchKernelEx(&launch, function, arguments, nullptr);
}

// A cubin has no PTX, so this keeps the PTX of the program that it came from.
int nvrtcGetCUBIN(void* program, char* cubin) {
  const int status = nvrtc_function<int(void*, char*)>("nvrtcGetCUBIN")(program, cubin);
  size_t bytes = 0;
  if (status != 0 || nvrtc_function<int(void*, size_t*)>("nvrtcGetPTXSize")(program, &bytes) != 0 ||
      bytes <= 1)
    return status;
  std::string ptx(bytes - 1, ' ');
  nvrtc_function<int(void*, char*)>("nvrtcGetPTX")(program, ptx.data());
  status_of([&](Gpu&) { Module::remember_source(cubin, std::move(ptx)); }, AfterFault::works);
  return status;
}

}  // extern "C"
}  // namespace kerncheck::runtime
