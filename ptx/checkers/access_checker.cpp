// Reports accesses that are out of bounds or misaligned, and stores to an input.

#include <fmt/core.h>

#include <algorithm>

#include "ptx/checkers/checkers.hpp"

namespace kerncheck::ptx {
namespace {

std::string describe(const Access& access) {
  constexpr std::array kVerbs{"load", "store", "atomic"};
  return fmt::format("{}-byte {}", access.bytes, kVerbs[static_cast<size_t>(access.kind)]);
}

[[noreturn]] void report(const Access& access, int lane, const char* kind, std::string summary,
                         std::string hint = "") {
  const bool is_tensor = access.region && access.region->buffer;
  throw StopLaunch{{.kind = kind,
                    .summary = std::move(summary),
                    .site = access.warp.site(access.instruction.pc, access.thread_lane(lane)),
                    .tensor = is_tensor ? access.region->name : "",
                    .hint = std::move(hint),
                    .allocation = access.region ? access.region->allocation_address() : 0}};
}

[[noreturn]] void report_outside(const Access& access) {
  const int lane = first_lane(access.outside);
  const uint64_t address = access.address(lane);
  if (!access.region) {
    report(
        access, lane, kinds::kOutOfBounds,
        fmt::format("{} at {:#x}, which is in no tensor or variable", describe(access), address));
  }
  const Region& region = *access.region;
  const auto offset = static_cast<int64_t>(address - region.address);
  if (region.allocation && region.allocation->is_freed) {
    report(access, lane, kinds::kOutOfBounds,
           fmt::format("{} at byte {} of {}, which has been freed", describe(access), offset,
                       region.name));
  }
  const bool is_case = !access.warp.context->launch->buffers.empty();
  if (region.buffer && offset % region.element_bytes == 0) {
    report(access, lane, kinds::kOutOfBounds,
           fmt::format("{} at element {} of {}, which spans {}", describe(access),
                       offset / region.element_bytes, region.name, region.view.span()));
  }

  report(
      access, lane, kinds::kOutOfBounds,
      fmt::format("{} at byte {} of {}{}, which has {}", describe(access), offset,
                  region.space == Space::shared ? "shared " : "", region.name, region.span_bytes()),
      !region.is_dynamic ? ""
      : is_case          ? "its size is `shared` in the target file"
                         : "its size is the launch's dynamic shared memory");
}

[[noreturn]] void report_misaligned(const Access& access, int lane) {
  const Region& region = *access.region;
  const auto size = static_cast<uint64_t>(access.alignment);
  std::string hint;
  if (region.buffer && region.address % size != 0) {
    hint = fmt::format("if callers always align {}, declare align = {} on it", region.name, size);
  } else if (region.space == Space::shared && region.address % size != 0) {
    hint = fmt::format("ptxas aligns {} only as far as it is declared; declare it with alignas({})",
                       region.name, size);
  } else if (region.buffer && !region.buffer->slice->is_dense() &&
             std::ranges::any_of(region.buffer->slice->layout.strides, [&](int64_t stride) {
               return stride != 1 && stride * region.element_bytes % size != 0;
             })) {
    hint =
        fmt::format("if callers keep each row of {} aligned, declare stride_multiple_of = {} on it",
                    region.name, size / region.element_bytes);
  }
  report(access, lane, kinds::kMisaligned,
         fmt::format("{} at an address in {} that is {} mod {}", describe(access), region.name,
                     access.address(lane) % size, size),
         hint);
}

void check_gaps(const Access& access) {
  for_each_lane(access.lanes & ~access.inside, [&](int lane) {
    for (int byte = 0; byte < access.bytes; ++byte) {
      if (access.region->storage_offset(access.address(lane) + byte) >= 0) continue;
      report(access, lane, kinds::kOutOfBounds,
             fmt::format("{} into a gap between the elements of {}, which belongs to someone else",
                         describe(access), access.region->name));
    }
  });
}

class AccessChecker : public Observer {
 public:
  void on_access(const Access& access) override {
    const auto low = static_cast<uint32_t>(access.alignment - 1);
    if (access.outside != 0) report_outside(access);
    if ((access.address_bits & low) != 0) {
      report_misaligned(access, first_lane(access.lanes & lanes_where([&](int lane) {
                                             return (access.address(lane) & low) != 0;
                                           })));
    }
    if (access.kind == Access::Kind::load) return;
    if (const Region& region = *access.region; region.read_only) {
      report(access, first_lane(access.lanes), kinds::kWriteToInput,
             fmt::format("{} to {}, which is only an input", describe(access), region.name),
             region.buffer
                 ? "if the kernel may change it, assign it in the spec or declare scratch = true"
                 : "");
    }
    if (access.inside != access.lanes) check_gaps(access);
  }
};

}  // namespace

std::unique_ptr<Observer> make_access_checker(const CheckerInputs& /*inputs*/) {
  return std::make_unique<AccessChecker>();
}

}  // namespace kerncheck::ptx
