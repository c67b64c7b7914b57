// A CUDA driver made of the executor, so that the GPU path can be tested with no GPU. Like the
// real one, it knows only whole allocations, and after a fault every call fails.

#include <cuda.h>
#include <unistd.h>

#include <cstring>
#include <deque>

#include "core/util/error.hpp"
#include "ptx/checkers/checkers.hpp"
#include "ptx/exec/executor.hpp"

namespace {

using namespace kerncheck;

struct Kernel {
  const ptx::Function* function;
  ptx::DecodedKernel program;
};

std::deque<ptx::Module> modules;
std::deque<Kernel> kernels;

ptx::Device device;
CUresult sticky = CUDA_SUCCESS;

bool is_h100() {
  const char* name = std::getenv("KERNCHECK_FAKE_GPU");
  return name && std::string_view(name) == "h100";
}

// A test may have one call fail: KERNCHECK_FAKE_FAILURE="cuLaunchKernel 701".
CUresult planted_failure(std::string_view call) {
  const char* planted = std::getenv("KERNCHECK_FAKE_FAILURE");
  if (!planted || !std::string_view(planted).starts_with(call)) return CUDA_SUCCESS;
  return static_cast<CUresult>(std::stoi(planted + call.size()));
}

// Makes a call on the device, and returns the status that a driver would.
template <class Call>
CUresult status_of(Call&& call) {
  try {
    call();
  } catch (const InputError&) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  return sticky;
}

}  // namespace

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext*, CUdevice) { return CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice*, int) { return CUDA_SUCCESS; }
CUresult cuDeviceGetName(char* name, int, CUdevice) {
  std::memcpy(name, "Fake GPU", 9);
  return sticky;
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 8 + int{is_h100()} : 0;
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* available, size_t* total) {
  *available = *total = size_t{64} << 20;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult, const char** name) {
  *name = "CUDA_ERROR_FAKE";
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  if (const CUresult failure = planted_failure("cuModuleLoadData")) return failure;
  modules.push_back(ptx::parse_module(static_cast<const char*>(image), "image"));
  *module = reinterpret_cast<CUmodule>(&modules.back());
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
  const auto& module = *reinterpret_cast<ptx::Module*>(handle);
  const ptx::Function& entry = module.functions.at(name);
  ptx::DecodedKernel program = ptx::decode_kernel(module, entry, {}, ptx::Host::present);
  if (!program.unsupported.empty()) return CUDA_ERROR_NOT_SUPPORTED;

  *function =
      reinterpret_cast<CUfunction>(&kernels.emplace_back(Kernel{&entry, std::move(program)}));
  return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t*, CUmodule handle, const char* name) {
  return status_of(
      [&] { *address = device.variable_address(*reinterpret_cast<ptx::Module*>(handle), name); });
}

CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute attribute, int) {
  return attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? sticky
                                                                      : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return status_of(
      [&] { *address = device.allocate(bytes, "an allocation", ptx::Device::Contents::zeros); });
}

CUresult cuMemFree(CUdeviceptr address) {
  return status_of([&] {
    if (address != 0) device.free(address);
  });
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t count) {
  return status_of([&] { device.copy_from_host(to, {static_cast<const uint8_t*>(from), count}); });
}

// A GPU does not know which bytes are undefined, so the finding about them is dropped.
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t count) {
  return status_of([&] { device.copy_to_host({static_cast<uint8_t*>(to), count}, from); });
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream, void** parameters,
                        void**) {
  if (sticky != CUDA_SUCCESS) return sticky;
  if (const CUresult failure = planted_failure("cuLaunchKernel")) return failure;
  const auto& [kernel, program] = *reinterpret_cast<Kernel*>(function);
  ptx::Launch launch{
      {gx, gy, gz}, {bx, by, bz}, shared, std::vector<uint8_t>(program.parameter_bytes)};
  if (is_h100()) launch.tensor_cores = ptx::TensorCores::h100;
  for (size_t i = 0; i < kernel->parameters.size(); ++i) {
    std::memcpy(&launch.parameters[program.parameter_offsets[i]], parameters[i],
                kernel->parameters[i].bytes());
  }

  const auto access = ptx::make_access_checker({});
  const auto termination = ptx::make_termination_checker({});
  const std::array observers{access.get(), termination.get()};
  const Outcome outcome = ptx::Executor(program).run(device, launch, observers, 1'000'000);

  if (!outcome.defect) return CUDA_SUCCESS;
  const std::string& kind = outcome.defect->kind;
  while (kind == kinds::kHang) pause();
  sticky = kind == kinds::kMisaligned ? CUDA_ERROR_MISALIGNED_ADDRESS : CUDA_ERROR_ILLEGAL_ADDRESS;
  if (kind == kinds::kDeviceAssert) sticky = CUDA_ERROR_ASSERT;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() { return sticky; }
