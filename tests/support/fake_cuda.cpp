// A CUDA driver made of the executor, so that the GPU path can be tested with no GPU. Like the
// real one, it knows only whole allocations, and after a fault every call fails.

#include <cuda.h>
#include <unistd.h>

#include <cstring>
#include <deque>

#include "ptx/checkers/checkers.hpp"
#include "ptx/executor.hpp"

namespace {

using namespace kerncheck;

// Every program is padded to this many symbols, so that an allocation has one address in all.
constexpr size_t kSymbols = 128;

struct Kernel {
  const ptx::Function* function;
  ptx::Program program;
};

std::deque<ptx::Module> modules;
std::deque<Kernel> kernels;

std::deque<Slice> allocations;
CUresult sticky = CUDA_SUCCESS;

uint64_t address_of(size_t allocation) {
  return ptx::region_address(kSymbols + allocation, ptx::Space::global);
}

uint8_t* bytes_at(uint64_t address, size_t count) {
  for (size_t i = 0; i < allocations.size(); ++i) {
    auto& bytes = allocations[i].tensor.bytes;
    const uint64_t offset = address - address_of(i);
    if (offset < bytes.size() && count <= bytes.size() - offset) return &bytes[offset];
  }
  return nullptr;
}

bool is_h100() {
  const char* name = std::getenv("KERNCHECK_FAKE_GPU");
  return name && std::string_view(name) == "h100";
}

CUresult copy(void* to, const void* from, size_t count) {
  if (!to || !from) return CUDA_ERROR_INVALID_VALUE;
  std::memcpy(to, from, count);
  return sticky;
}

}  // namespace

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext*, CUdevice) { return CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice*, int) { return CUDA_SUCCESS; }
CUresult cuDeviceGetName(char* name, int, CUdevice) { return copy(name, "Fake GPU", 9); }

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
  modules.push_back(ptx::parse_module(static_cast<const char*>(image), "image"));
  *module = reinterpret_cast<CUmodule>(&modules.back());
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
  const auto& module = *reinterpret_cast<ptx::Module*>(handle);
  const ptx::Function& entry = module.functions.at(name);
  ptx::Program program = ptx::load_program(module, entry);
  if (!program.unsupported.empty() || program.symbols.size() > kSymbols)
    return CUDA_ERROR_NOT_SUPPORTED;
  program.symbols.resize(kSymbols);
  *function =
      reinterpret_cast<CUfunction>(&kernels.emplace_back(Kernel{&entry, std::move(program)}));
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute attribute, int) {
  return attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? sticky
                                                                      : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  *address = address_of(allocations.size());
  allocations.push_back({Tensor::zeros(DType::u8, {static_cast<int64_t>(bytes)}), {0, {1}}});
  return sticky;
}

CUresult cuMemFree(CUdeviceptr address) {
  for (size_t i = 0; i < allocations.size(); ++i) {
    if (address_of(i) == address) allocations[i].tensor = Tensor::zeros(DType::u8, {0});
  }
  return sticky;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t count) {
  return copy(bytes_at(to, count), from, count);
}
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t count) {
  return copy(to, bytes_at(from, count), count);
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream, void** parameters,
                        void**) {
  if (sticky != CUDA_SUCCESS) return sticky;
  const auto& [kernel, program] = *reinterpret_cast<Kernel*>(function);
  ptx::Launch launch{
      {gx, gy, gz}, {bx, by, bz}, shared, std::vector<uint8_t>(program.parameter_bytes)};
  if (is_h100()) launch.tensor_cores = ptx::TensorCores::h100;
  for (size_t i = 0; i < kernel->parameters.size(); ++i) {
    std::memcpy(&launch.parameters[program.parameter_offsets[i]], parameters[i],
                kernel->parameters[i].bytes());
  }
  for (const Slice& slice : allocations) {
    launch.buffers.push_back(
        {std::to_string(launch.buffers.size()), ptx::Buffer::Role::output, &slice});
  }
  const auto access = ptx::make_access_checker();
  const auto termination = ptx::make_termination_checker();
  const std::array observers{access.get(), termination.get()};
  Outcome outcome = ptx::Executor(program).run(launch, observers, 1'000'000);
  for (auto& [name, tensor] : outcome.outputs)
    allocations[std::stoul(name)].tensor = std::move(tensor);
  if (!outcome.defect) return CUDA_SUCCESS;
  const std::string& kind = outcome.defect->kind;
  while (kind == kinds::kHang) pause();
  sticky = kind == kinds::kMisaligned ? CUDA_ERROR_MISALIGNED_ADDRESS : CUDA_ERROR_ILLEGAL_ADDRESS;
  if (kind == kinds::kDeviceAssert) sticky = CUDA_ERROR_ASSERT;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() { return sticky; }
