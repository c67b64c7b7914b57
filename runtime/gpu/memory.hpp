#pragma once

#include <deque>
#include <unordered_map>

#include "ptx/checkers/footprint.hpp"
#include "ptx/device/architecture.hpp"
#include "runtime/gpu/host_guard.hpp"
#include "runtime/gpu/reporter.hpp"
#include "runtime/gpu/streams.hpp"

namespace kerncheck::runtime {

/// Who did one piece of work, for the findings that name it.
struct Doer {
  std::string target;  ///< The kernel's short name, or the command.
  std::string what;    ///< "the launch of scan" or "cudaMemcpyAsync"
  HostStack stack;
  std::string launch;                          ///< See HostContext.
  const ptx::DecodedKernel* kernel = nullptr;  ///< Kernels last as long as the process.
  std::string saved_launch;
};
using DoerPtr = std::shared_ptr<const Doer>;

/// The allocations of one process, with where each came from and what work has touched it lately.
/// It finds the faults that span launches: races between streams, and undefined bytes that reach
/// the host.
class Memory {
 public:
  enum class Kind : uint8_t { device, managed, pinned, registered };

  /// What the host's side knows of one allocation.
  struct Record {
    /// One piece of work that the host has not yet waited for.
    struct Touch {
      uint32_t stream;
      uint64_t tick;
      std::shared_ptr<const ptx::Footprint> footprint;
      DoerPtr doer;
    };

    Kind kind = Kind::device;
    uint64_t bytes = 0;
    HostStack allocated_at, freed_at;
    std::deque<Touch> touches;
    uint64_t version = 0;  ///< It grows with each piece of work that stores.
    DoerPtr last_launch;   ///< The latest that stored.
  };

  Memory(const ptx::Architecture& arch, Streams& streams, Reporter& reporter);

  uint64_t allocate(uint64_t bytes, Kind kind, const HostStack& stack);
  void register_host(void* pointer, uint64_t bytes, const HostStack& stack);
  /// The allocation must be of one of these kinds.
  void free(uint64_t address, std::initializer_list<Kind> kinds, const HostStack& stack);
  /// During a giant case, throws Unsupported unless `what` may work through this many bytes of the
  /// allocation.
  void require_whole(const ptx::Allocation& allocation, uint64_t bytes,
                     std::string_view what) const;
  /// What holds while a giant case runs; see sampler.hpp.
  struct GiantCase {
    std::set<uint64_t> stale;  ///< The addresses of allocations.
  };
  std::optional<GiantCase> giant_case;

  /// Findings name allocations by number, and the next is to be the first again.
  void restart_numbering() { allocations_ = 0; }
  void free_all(const HostStack& stack);
  [[nodiscard]] uint64_t bytes_in_use() const { return bytes_in_use_; }

  /// The live allocation that has this very byte, or ends at it.
  [[nodiscard]] ptx::Allocation* owner_of(uint64_t address) const;
  Record& record_of(uint64_t allocation) { return records_[allocation]; }
  /// The allocation that `count` bytes lie in, or null for the host's ordinary memory. If they
  /// leave their allocation, or it is freed, that is reported and the call fails.
  ptx::Allocation* locate(uint64_t address, uint64_t count, const Doer& doer);

  /// Rows of `width` bytes, each a pitch after the one before. Either side may be the host's.
  struct Copy {
    uint64_t to, from, width, height = 1, to_pitch = 0, from_pitch = 0;

    [[nodiscard]] uint64_t span(uint64_t pitch) const { return (height - 1) * pitch + width; }
  };
  void copy(const Copy& copy, Stream& stream, const DoerPtr& doer);
  /// Fills the rows of `place`, which has no `from`, with repeats of `pattern`.
  void fill(const Copy& place, std::span<const uint8_t> pattern, Stream& stream,
            const DoerPtr& doer);

  /// Checks a piece of work against those of other streams, and then remembers it.
  void touch(ptx::Allocation& allocation, std::shared_ptr<const ptx::Footprint> footprint,
             const Stream& stream, const DoerPtr& doer);
  void touch(ptx::Allocation& allocation, ptx::ByteRanges bytes, bool stores, const Stream& stream,
             const DoerPtr& doer);

  /// These bytes are about to be read by the host.
  void reach_host(ptx::Allocation& allocation, const ptx::ByteRanges& bytes, const Doer& doer);
  /// The host has waited, and may now read what kernels stored in its own memory.
  void check_mapped(const HostStack& stack);
  /// Says whose launch an Origin's number means.
  void remember_origin(uint32_t launch, DoerPtr doer);
  /// Adds where the defect's allocation came from, and sends the finding.
  void report(Sighting sighting);

  /// Guards the latest touch of the allocation against the host, if the host can reach it.
  void guard_latest(const ptx::Allocation& allocation, const Stream& stream);

  ptx::Device device;
  HostGuard host_guard;

 private:
  uint64_t enter(ptx::Allocation& allocation, Kind kind, const HostStack& stack);
  void report_race(const ptx::Allocation& allocation, const Record::Touch& earlier,
                   const ptx::Footprint& footprint, const DoerPtr& doer);

  const ptx::Architecture& arch_;
  Streams& streams_;
  Reporter& reporter_;
  std::unordered_map<uint64_t, Record> records_;  // By address.
  std::deque<uint64_t> freed_;
  std::map<uint32_t, DoerPtr> origins_;
  uint64_t allocations_ = 0, bytes_in_use_ = 0;
};

}  // namespace kerncheck::runtime
