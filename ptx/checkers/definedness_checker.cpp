#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ptx/checkers/checkers.hpp"
#include "ptx/checkers/races.hpp"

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
  DefinednessChecker(const Writers& writers, const Races* races)
      : writers_(writers), races_(races) {}

  void on_undefined(const Instruction& op, const Warp& warp, int lane, Origin origin,
                    std::string_view use) override {
    const Site site = warp.site(op.pc, lane);
    const std::string fate = fmt::format("decides {} at {}", use, site.short_name());
    if (origin.race != Origin::kNone) throw Halt{races_->describe(origin.race, fate)};
    report(*warp.machine, origin, fate, site);
  }

  // Outputs are looked at only now, since a kernel may park anything in one before the end.
  void on_finish(const Machine& machine) override {
    for (const Region& region : machine.memory.regions()) {
      if (region.buffer) check_races(region);
    }

    for (const Region& region : machine.memory.regions()) {
      if (region.buffer && region.buffer->role == Buffer::Role::output) check(machine, region);
    }
  }

 private:
  // Scratch is not judged, but someone reads it.
  void check_races(const Region& region) const {
    const Arena& arena = region.arena;
    for (size_t byte = 0; byte < arena.origins.size(); ++byte) {
      if (arena.undefined[byte] == 0 || arena.origins[byte].race == Origin::kNone) continue;
      const int64_t position = static_cast<int64_t>(byte) / region.element_bytes;
      throw Halt{
          races_->describe(arena.origins[byte].race, "reaches " + element_name(region, position))};
    }
  }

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
  const Races* races_;
};

}  // namespace

std::unique_ptr<Observer> make_definedness_checker(const Writers& writers, const Races* races) {
  return std::make_unique<DefinednessChecker>(writers, races);
}

}  // namespace kerncheck::ptx
