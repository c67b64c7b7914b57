#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ptx/checkers/checkers.hpp"

namespace kerncheck::ptx {
namespace {

// The finding points at where the value came from, since that is the line to change.
[[noreturn]] void report(const Machine& machine, Origin origin, const std::string& fate,
                         Site used) {
  Defect defect{kinds::kUninitializedRead, "a variable that was never set", std::move(used)};
  if (origin.pc != Origin::kNone) {
    defect.summary = "a value shuffled from a lane that takes no part";
    defect.site.file = machine.program->sites[origin.pc].file;
    defect.site.line = machine.program->sites[origin.pc].line;
  }
  if (origin.region != Origin::kNone) {
    const Region& region = machine.memory.regions()[origin.region];
    const std::string name = (region.space == Space::shared ? "shared " : "") + region.name;
    defect.summary = origin.from_gap
                         ? fmt::format("a value loaded from a gap between the elements of {}", name)
                         : fmt::format("a value loaded from {} before it was written", name);
    if (region.buffer) defect.tensor = region.name;
    if (region.buffer && !origin.from_gap) {
      defect.hint = fmt::format("if callers clear {} first, declare init = 0 on it", region.name);
    }
  }
  defect.summary += ' ' + fate;
  throw Halt{std::move(defect)};
}

class DefinednessChecker : public Observer {
 public:
  explicit DefinednessChecker(const Writers& writers) : writers_(writers) {}

  void on_undefined(const Instruction& op, const Warp& warp, int lane, Origin origin,
                    std::string_view use) override {
    const Site site = warp.site(op.pc, lane);
    report(*warp.machine, origin, fmt::format("decides {} at {}", use, site.short_name()), site);
  }

  // Outputs are looked at only now, since a kernel may park anything in one before the end.
  void on_finish(const Machine& machine) override {
    for (const Region& region : machine.memory.regions()) {
      if (region.buffer && region.buffer->role == Buffer::Role::output) check(machine, region);
    }
  }

 private:
  void check(const Machine& machine, const Region& region) const {
    const Arena& arena = region.arena;
    if (arena.undefined.empty()) return;
    const auto end = arena.undefined.end() - Arena::kSlack;
    uint8_t any = 0;
    std::for_each(arena.undefined.begin(), end, [&](uint8_t bits) { any |= bits; });
    if (any == 0) return;
    int64_t first = -1;
    int64_t unwritten = 0;
    for (int64_t byte = 0, counted = -1; byte < end - arena.undefined.begin(); ++byte) {
      if (arena.undefined[byte] == 0) continue;
      const int64_t position = byte / region.element_bytes;
      if (arena.was_written(byte)) {
        report(machine, arena.origins[byte], "reaches " + element_name(region, position),
               writers_.last_writer(region.name, position));
      }
      if (first < 0) first = position;
      unwritten += std::exchange(counted, position) != position ? 1 : 0;
    }
    throw Halt{{kinds::kUnwrittenOutput,
                fmt::format("{} was never written ({} of {} elements)", element_name(region, first),
                            unwritten, region.buffer->slice->tensor.size()),
                writers_.nearest_store(region.name, first), region.name,
                volume(machine.launch->grid) == 0 ? "the grid is empty, so nothing ran" : ""}};
  }

  const Writers& writers_;
};

}  // namespace

std::unique_ptr<Observer> make_definedness_checker(const Writers& writers) {
  return std::make_unique<DefinednessChecker>(writers);
}

}  // namespace kerncheck::ptx
