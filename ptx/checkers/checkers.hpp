#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/outcome.hpp"
#include "ptx/machine.hpp"

namespace kerncheck::ptx {

class Races;
class Writers;

/// Out-of-bounds and misaligned accesses, and writes to inputs.
std::unique_ptr<Observer> make_access_checker();
/// Undefined values that reach an address, a branch or an output, and outputs left unwritten.
/// `races` explains those that a race has left undefined.
std::unique_ptr<Observer> make_definedness_checker(const Writers& writers,
                                                   const Races* races = nullptr);
/// Barriers and warp collectives that not all of their threads reach, and misused mbarriers.
std::unique_ptr<Observer> make_barrier_checker();
/// Hangs, traps and failed assertions.
std::unique_ptr<Observer> make_termination_checker();

/// Judges nothing: it fills `feedback` with what each launch did. If that has counters already, the
/// program shares them.
std::unique_ptr<Observer> make_coverage_observer(const Program& program, Feedback& feedback);

/// Remembers who last stored each element of each output.
class Writers : public Observer {
 public:
  void on_launch(const Machine& machine) override;
  void on_access(const Access& access) override;

  // Both speak of the latest launch, which must still exist.
  [[nodiscard]] Site last_writer(std::string_view output, int64_t position) const;
  /// The store that came closest to an element; failing that, the kernel's last one.
  [[nodiscard]] Site nearest_store(std::string_view output, int64_t position) const;

 private:
  struct Writer {
    uint32_t pc = Origin::kNone;
    uint32_t block = 0;
    uint32_t thread = 0;
  };

  const Machine* machine_ = nullptr;
  std::vector<std::vector<Writer>> writers_;  // By region, then element.
};

/// "y[2, 5]"
std::string element_name(const Region& region, int64_t position);

}  // namespace kerncheck::ptx
