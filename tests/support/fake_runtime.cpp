// As much of the CUDA runtime as an emitted program uses, on top of the stand-in driver. The
// program must be built with its PTX left uncompressed.

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <fatbinary_section.h>

#include <map>
#include <string>
#include <vector>

namespace {

// These are filled before main, and so before any global here could be constructed.
std::string& image() {
  static std::string text;
  return text;
}
std::map<const void*, std::string>& registered() {
  static std::map<const void*, std::string> names;
  return names;
}

CUmodule loaded() {
  static CUmodule module = nullptr;
  if (!module) cuModuleLoadData(&module, image().c_str());
  return module;
}

// The errors that matter here have the same numbers in the driver and the runtime.
cudaError_t status(CUresult result) { return static_cast<cudaError_t>(result); }
CUdeviceptr address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): nvcc's generated code calls these.
extern "C" {

void** __cudaRegisterFatBinary(const __fatBinC_Wrapper_t* wrapper) {
  const std::string_view all(reinterpret_cast<const char*>(wrapper->data), wrapper->data[1] + 16);
  image() = all.substr(all.find(".version"));
  return nullptr;
}
void __cudaRegisterFunction(void** /*binary*/, const void* stub, const char* name) {
  registered()[stub] = name;
}
void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}
void __cudaRegisterVar(void** /*binary*/, const void* shadow, const char* name) {
  registered()[shadow] = name;
}
void __cudaInitModule() {}
void __cudaPushCallConfiguration() {}
void __cudaPopCallConfiguration() {}
void __cudaGetKernel() {}
void __cudaLaunchKernel() {}
}
// NOLINTEND(bugprone-reserved-identifier)

const char* cudaGetErrorName(cudaError_t /*error*/) { return "cudaErrorFake"; }
cudaError_t cudaDeviceSynchronize() { return status(cuCtxSynchronize()); }
cudaError_t cudaFuncSetAttribute(const void*, cudaFuncAttribute, int) { return cudaSuccess; }
cudaError_t cudaFree(void* pointer) { return status(cuMemFree(address(pointer))); }
cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return status(cuMemAlloc(reinterpret_cast<CUdeviceptr*>(pointer), bytes));
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t count, cudaMemcpyKind kind) {
  return status(kind == cudaMemcpyHostToDevice ? cuMemcpyHtoD(address(to), from, count)
                                               : cuMemcpyDtoH(to, address(from), count));
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* shadow) {
  return status(cuModuleGetGlobal(reinterpret_cast<CUdeviceptr*>(pointer), nullptr, loaded(),
                                  registered().at(shadow).c_str()));
}

cudaError_t cudaMemset(void* to, int value, size_t count) {
  return status(cuMemcpyHtoD(address(to), std::vector<uint8_t>(count, value).data(), count));
}

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** parameters,
                             size_t shared, cudaStream_t /*stream*/) {
  CUfunction function = nullptr;
  if (const CUresult result =
          cuModuleGetFunction(&function, loaded(), registered().at(stub).c_str()))
    return status(result);
  return status(cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared,
                               nullptr, parameters, nullptr));
}
