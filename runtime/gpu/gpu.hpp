#pragma once

#include <mutex>

#include "core/util/error.hpp"
#include "runtime/gpu/launcher.hpp"

namespace kerncheck::runtime {

/// The virtual GPU of this process. The functions in runtime/api/ are thin over it, and each holds
/// its lock.
struct Gpu {
  /// A `__device__` or `__constant__` variable, which the host names by the address of its own
  /// stand-in.
  struct Variable {
    Module* module;
    std::string name;
    void** managed = nullptr;  ///< For a `__managed__` one: where the host keeps its address.
  };

  std::recursive_mutex mutex;
  Settings settings;
  const ptx::Architecture& arch;
  Reporter reporter{settings};
  Streams streams;
  Memory memory{arch, streams, reporter};
  Launcher launcher{settings, arch, memory, streams, reporter};
  /// No module is ever dropped, since findings may still name its lines.
  std::vector<std::unique_ptr<Module>> modules;
  /// By the address of the host's stub, and by their own, which is their handle.
  std::map<const void*, Kernel*> kernels;
  std::map<const void*, Variable> variables;
  /// After a fault, every call returns this, as on a real GPU.
  cudaError_t fault = cudaSuccess;

  Gpu();

  Kernel& kernel_of(const void* handle) const;
  Kernel& add_kernel(Module& module, const std::string& entry);
  /// The work of a launch, to be queued. One that a GPU would refuse fails. If the caller cannot
  /// see that, as with
  /// <<<>>>, it is a finding unless the program then asks for the last error.
  Work launch(LaunchRequest request, bool is_result_dropped = false);
  /// Queues a call of the host's own code.
  void call_back(cudaStream_t stream, std::function<void()> function);
  /// Queues a copy, and has the host wait for it where CUDA does.
  void copy(const Memory::Copy& copy, cudaStream_t stream, bool is_async, const DoerPtr& doer);
  void fill(const Memory::Copy& place, std::vector<uint8_t> pattern, cudaStream_t stream,
            const DoerPtr& doer);
  /// The host waits for one stream, an event, or everything.
  void wait_for(cudaStream_t stream, const HostStack& stack = {});
  void wait_for(const Event& event);
  void wait_for_all();
  /// The address and size of a variable.
  std::pair<uint64_t, uint64_t> place_of(Module& module, const std::string& name);
  /// A device's attribute, by CUDA's number for it.
  [[nodiscard]] int attribute(int number) const;
};

/// It is never destroyed, since a program may call CUDA while it exits.
Gpu& the_gpu();

/// What `cudaGetLastError` returns to this thread.
cudaError_t& last_error();

/// For a call of the host's that findings may name.
DoerPtr host_call(std::string what);

/// Whether a call fails once the GPU has had a fault.
enum class AfterFault : uint8_t {
  fails,
  works,
  /// For launches and waits. Many libraries end their process if one fails, and a search would lose
  /// its finding with it.
  works_in_a_search
};

/// While it lives, the host's memory is not guarded.
class InsideCall {
 public:
  explicit InsideCall(Gpu& gpu) : gpu_(gpu) {
    if (depth()++ == 0) gpu.memory.host_guard.disarm();
  }
  InsideCall(const InsideCall&) = delete;
  InsideCall& operator=(const InsideCall&) = delete;
  ~InsideCall() {
    if (--depth() == 0) gpu_.memory.host_guard.arm(gpu_.streams.host());
  }

 private:
  static int& depth() {
    static int calls = 0;
    return calls;
  }

  Gpu& gpu_;
};

/// Runs the body of a function of the API under the GPU's lock, and turns what it throws into an
/// error.
template <class Body>
cudaError_t status_of(Body&& body, AfterFault after_fault = AfterFault::fails) {
  Gpu& gpu = the_gpu();
  const std::scoped_lock lock(gpu.mutex);
  const InsideCall inside(gpu);
  const bool works = after_fault == AfterFault::works ||
                     (after_fault == AfterFault::works_in_a_search && gpu.reporter.is_holding());
  if (gpu.fault != cudaSuccess && !works) return gpu.fault;
  try {
    body(gpu);
    return cudaSuccess;
  } catch (const Failure& failure) {
    return failure.status;
  } catch (const InputError&) {
    return cudaErrorInvalidValue;
  } catch (const std::bad_alloc&) {
    gpu.reporter.doubt(
        kCommandTarget,
        "this machine has too little memory for the command's allocations and their shadows");
    return cudaErrorMemoryAllocation;
  } catch (const std::exception& reason) {
    gpu.reporter.doubt(kCommandTarget, reason.what());
    return cudaErrorNotSupported;
  }
}

/// The same for the runtime API, which also keeps the error.
template <class Body>
cudaError_t runtime_call(Body&& body, AfterFault after_fault = AfterFault::fails) {
  const cudaError_t status = status_of(body, after_fault);
  if (status != cudaSuccess) last_error() = status;
  return status;
}

}  // namespace kerncheck::runtime
