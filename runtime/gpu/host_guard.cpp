#include "runtime/gpu/host_guard.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <csignal>

#include "runtime/gpu/gpu.hpp"

namespace kerncheck::runtime {
namespace {

constexpr uint64_t kHostPage = 4096;
// Older work goes unguarded, so that a long queue does not slow each call.
constexpr size_t kMaxGuarded = 32;

struct sigaction& earlier_handler() {
  static struct sigaction action{};
  return action;
}

// The fault comes from the program's own access, so its thread holds no lock of the library's.
void on_fault(int number, siginfo_t* info, void* /*context*/) {
  const uint64_t address = address_of(info->si_addr);
  bool is_ours = false;
  status_of(
      [&](Gpu& gpu) {
        // Another thread's call may have lifted the protection meanwhile.
        is_ours = info->si_code == SEGV_ACCERR &&
                  gpu.memory.owner_of(address & ~(kHostPage - 1)) != nullptr;
        const auto pages = is_ours ? gpu.memory.host_guard.take(address) : std::nullopt;
        if (!pages) return;
        const Doer& doer = *pages->doer;
        gpu.memory.report(
            {doer.target,
             {.kind = kinds::kRace,
              .summary =
                  fmt::format("the host {} byte {} of {}, and has not waited for {}, which {} it",
                              pages->are_stored ? "uses" : "stores to", address - pages->allocation,
                              gpu.memory.owner_of(pages->allocation)->region.name, doer.what,
                              pages->are_stored ? "stores to" : "loads"),
              .hint = "synchronise with that stream, or with an event recorded on it, first",
              .allocation = pages->allocation},
             doer.launch,
             "",
             doer.stack});
      },
      AfterFault::works);
  if (is_ours) return;
  sigaction(number, &earlier_handler(), nullptr);
  if (info->si_code <= 0) std::raise(number);
}

void protect(const HostGuard::Pages& pages, int access) {
  mprotect(pointer_to(pages.first), pages.end - pages.first, access);
}

}  // namespace

void HostGuard::add(const ptx::Allocation& allocation, const ptx::Footprint& footprint,
                    const Stream& stream, const std::shared_ptr<const Doer>& doer) {
  for (const auto use : {ptx::Footprint::kLoaded, ptx::Footprint::kStored}) {
    for (const auto& [from, to] : footprint.bytes[use]) {
      const uint64_t first = (from + kHostPage - 1) / kHostPage * kHostPage;
      const uint64_t end =
          (to == allocation.bytes.size() ? to + kHostPage - 1 : to) / kHostPage * kHostPage;
      if (first >= end) continue;
      if (pages_.size() == kMaxGuarded) pages_.erase(pages_.begin());
      pages_.push_back({allocation.address + first, allocation.address + end,
                        use == ptx::Footprint::kStored, stream.number,
                        stream.clock.of(stream.number), allocation.address, doer});
    }
  }
}

void HostGuard::forget_all() {
  disarm();
  pages_.clear();
}

void HostGuard::forget(uint64_t allocation) {
  std::erase_if(pages_, [&](const Pages& one) { return one.allocation == allocation; });
}

void HostGuard::disarm() {
  if (!std::exchange(is_armed_, false)) return;
  for (const Pages& one : pages_) protect(one, PROT_READ | PROT_WRITE);
}

void HostGuard::arm(const StreamClock& host) {
  std::erase_if(pages_, [&](const Pages& one) { return host.covers(one.stream, one.tick); });
  if (pages_.empty()) return;
  struct sigaction ours{}, before{};
  ours.sa_sigaction = on_fault;
  ours.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &ours, &before);
  if (before.sa_sigaction != on_fault) earlier_handler() = before;
  is_armed_ = true;
  for (const bool stores : {false, true}) {
    for (const Pages& one : pages_) {
      if (one.are_stored == stores) protect(one, stores ? PROT_NONE : PROT_READ);
    }
  }
}

std::optional<HostGuard::Pages> HostGuard::take(uint64_t address) {
  std::optional<Pages> found;
  std::erase_if(pages_, [&](const Pages& one) {
    const bool has_it = address >= one.first && address < one.end;
    if (has_it && (!found || one.are_stored)) found = one;
    return has_it;
  });
  return found;
}

}  // namespace kerncheck::runtime
