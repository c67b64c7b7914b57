// The last error, and the names of errors.

#include "runtime/api/shared.hpp"

namespace kerncheck::runtime {
namespace {

struct ErrorName {
  cudaError_t status;
  const char *runtime, *driver, *meaning;
};

// Every error that the virtual GPU returns, and a few that libraries return in its name.
#define ERROR(status, driver, meaning) \
  ErrorName { status, #status, driver, meaning }
constexpr std::array kErrorNames{
    ERROR(cudaSuccess, "CUDA_SUCCESS", "no error"),
    ERROR(cudaErrorInvalidValue, "CUDA_ERROR_INVALID_VALUE", "invalid argument"),
    ERROR(cudaErrorMemoryAllocation, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"),
    ERROR(cudaErrorInvalidConfiguration, nullptr, "invalid configuration argument"),
    ERROR(cudaErrorInvalidPitchValue, nullptr, "invalid pitch argument"),
    ERROR(cudaErrorInvalidSymbol, nullptr, "invalid device symbol"),
    ERROR(cudaErrorInvalidMemcpyDirection, nullptr, "invalid copy direction for memcpy"),
    ERROR(cudaErrorMissingConfiguration, nullptr, "__global__ function call is not configured"),
    ERROR(cudaErrorInvalidDeviceFunction, nullptr, "invalid device function"),
    ERROR(cudaErrorInvalidDevice, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"),
    ERROR(cudaErrorUnsupportedLimit, "CUDA_ERROR_UNSUPPORTED_LIMIT",
          "limit is not supported on this architecture"),
    ERROR(cudaErrorInvalidPtx, "CUDA_ERROR_INVALID_PTX", "a PTX JIT compilation failed"),
    ERROR(cudaErrorFileNotFound, "CUDA_ERROR_FILE_NOT_FOUND", "file not found"),
    ERROR(cudaErrorInvalidResourceHandle, "CUDA_ERROR_INVALID_HANDLE", "invalid resource handle"),
    ERROR(cudaErrorIllegalState, "CUDA_ERROR_ILLEGAL_STATE",
          "the operation cannot be performed in the present state"),
    ERROR(cudaErrorSymbolNotFound, "CUDA_ERROR_NOT_FOUND", "named symbol not found"),
    ERROR(cudaErrorNotReady, "CUDA_ERROR_NOT_READY", "device not ready"),
    ERROR(cudaErrorIllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS",
          "an illegal memory access was encountered"),
    ERROR(cudaErrorLaunchOutOfResources, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES",
          "too many resources requested for launch"),
    ERROR(cudaErrorLaunchTimeout, "CUDA_ERROR_LAUNCH_TIMEOUT",
          "the launch timed out and was terminated"),
    ERROR(cudaErrorAssert, "CUDA_ERROR_ASSERT", "device-side assert triggered"),
    ERROR(cudaErrorHostMemoryAlreadyRegistered, "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED",
          "the memory is already mapped"),
    ERROR(cudaErrorHostMemoryNotRegistered, "CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED",
          "the memory is not registered"),
    ERROR(cudaErrorMisalignedAddress, "CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned address"),
    ERROR(cudaErrorLaunchFailure, "CUDA_ERROR_LAUNCH_FAILED", "unspecified launch failure"),
    ERROR(cudaErrorCooperativeLaunchTooLarge, "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE",
          "too many blocks in cooperative launch"),
    ERROR(cudaErrorNotSupported, "CUDA_ERROR_NOT_SUPPORTED", "operation not supported"),
    ERROR(cudaErrorStreamCaptureUnsupported, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",
          "operation not permitted when stream is capturing"),
    ERROR(cudaErrorStreamCaptureMerge, "CUDA_ERROR_STREAM_CAPTURE_MERGE",
          "two captures would have been merged"),
    ERROR(cudaErrorStreamCaptureUnjoined, "CUDA_ERROR_STREAM_CAPTURE_UNJOINED",
          "capturing stream has unjoined work"),
    ERROR(cudaErrorStreamCaptureImplicit, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT",
          "the legacy stream would depend on a capturing stream"),
    ERROR(cudaErrorCapturedEvent, "CUDA_ERROR_CAPTURED_EVENT",
          "the event was last recorded in a capturing stream"),
    ERROR(cudaErrorGraphExecUpdateFailure, "CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE",
          "the graph could not be updated"),
    ERROR(cudaErrorUnknown, "CUDA_ERROR_UNKNOWN", "unknown error")};
#undef ERROR

const ErrorName& error_name(int status) {
  const auto* found =
      std::ranges::find(kErrorNames, static_cast<cudaError_t>(status), &ErrorName::status);
  return found == kErrorNames.end() ? kErrorNames.back() : *found;
}

}  // namespace

extern "C" {

cudaError_t cudaPeekAtLastError() {
  cudaError_t error = last_error();
  status_of(
      [&](Gpu& gpu) {
        if (error != cudaSuccess) gpu.reporter.withdraw();
        if (gpu.fault != cudaSuccess && !gpu.reporter.is_holding()) error = gpu.fault;
      },
      AfterFault::works);
  return error;
}

cudaError_t cudaGetLastError() {
  const cudaError_t error = cudaPeekAtLastError();
  last_error() = cudaSuccess;
  return error;
}

const char* cudaGetErrorName(cudaError_t status) { return error_name(status).runtime; }

const char* cudaGetErrorString(cudaError_t status) { return error_name(status).meaning; }

CUresult cuGetErrorName(CUresult status, const char** name) {
  *name = error_name(status).driver;
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult status, const char** meaning) {
  *meaning = error_name(status).meaning;
  return CUDA_SUCCESS;
}

}  // extern "C"
}  // namespace kerncheck::runtime
