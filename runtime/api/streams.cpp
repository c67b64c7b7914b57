// Streams and events. Work is done as it is queued, so a query always finds it ended, and counts as
// a wait.

#include "runtime/api/shared.hpp"

namespace kerncheck::runtime {

extern "C" {

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return runtime_call([&](Gpu& gpu) {
    result(stream) = gpu.streams.create((flags & cudaStreamNonBlocking) == 0, priority);
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return runtime_call([&](Gpu& gpu) { gpu.streams.destroy(stream); }, AfterFault::works);
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return runtime_call([&](Gpu& gpu) {
    result(flags) = gpu.streams.at(stream).is_blocking ? cudaStreamDefault : cudaStreamNonBlocking;
  });
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return runtime_call([&](Gpu& gpu) { result(priority) = gpu.streams.at(stream).priority; });
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return runtime_call([&](Gpu& gpu) { result(id) = gpu.streams.at(stream).number + 1; });
}

cudaError_t cudaStreamGetDevice(cudaStream_t /*stream*/, int* device) { return give(device, 0); }

// Its attributes are hints about caches and priority.
cudaError_t cudaStreamSetAttribute(cudaStream_t /*stream*/, cudaLaunchAttributeID /*name*/,
                                   const cudaLaunchAttributeValue* /*value*/) {
  return succeed();
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return runtime_call([&](Gpu& gpu) { gpu.wait_for(stream); }, AfterFault::works_in_a_search);
}

cudaError_t cudaStreamQuery(cudaStream_t stream) { return cudaStreamSynchronize(stream); }

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return runtime_call([&](Gpu& gpu) { gpu.streams.wait(stream, gpu.streams.events.at(event)); });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return runtime_call([&](Gpu& gpu) { gpu.call_back(stream, [=] { function(data); }); });
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void* data,
                                  unsigned /*flags*/) {
  return runtime_call(
      [&](Gpu& gpu) { gpu.call_back(stream, [=] { function(stream, cudaSuccess, data); }); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return runtime_call([&](Gpu& gpu) {
    result(event) = gpu.streams.events.add<cudaEvent_t>({(flags & cudaEventDisableTiming) == 0});
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, 0); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return runtime_call([&](Gpu& gpu) { gpu.streams.events.remove(event); }, AfterFault::works);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return runtime_call([&](Gpu& gpu) { gpu.streams.record(gpu.streams.events.at(event), stream); });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned /*flags*/) {
  return cudaEventRecord(event, stream);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return runtime_call([&](Gpu& gpu) { gpu.wait_for(gpu.streams.events.at(event)); },
                      AfterFault::works_in_a_search);
}

cudaError_t cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return runtime_call([&](Gpu& gpu) {
    const Event &first = gpu.streams.events.at(start), &last = gpu.streams.events.at(end);
    require(first.is_timed && last.is_timed && first.is_recorded && last.is_recorded,
            cudaErrorInvalidResourceHandle);
    result(milliseconds) = static_cast<float>(last.milliseconds - first.milliseconds);
  });
}

cudaError_t cudaEventElapsedTime_v2(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return cudaEventElapsedTime(milliseconds, start, end);
}

}  // extern "C"
}  // namespace kerncheck::runtime
