#pragma once

// The list of checkers. A checker is an Observer that throws StopLaunch when it sees a defect. To
// add one, write it in a file of this folder, and give it a declaration and an entry below.

#include <memory>
#include <vector>

#include "ptx/exec/launch_context.hpp"

namespace kerncheck::ptx {

class HappensBefore;
class LastWriters;
class RaceDetector;

/// The observers that a checker may consult. Under CheckedExecutor none is null.
struct CheckerInputs {
  const LastWriters* writers = nullptr;
  const RaceDetector* races = nullptr;
  const HappensBefore* happens_before = nullptr;
};

/// How to make one checker, and the kinds of defect that reports should say it looks for.
struct CheckerEntry {
  std::unique_ptr<Observer> (*make)(const CheckerInputs&);
  std::vector<const char*> kinds;
};

std::unique_ptr<Observer> make_access_checker(const CheckerInputs& inputs);
std::unique_ptr<Observer> make_definedness_checker(const CheckerInputs& inputs);
std::unique_ptr<Observer> make_barrier_checker(const CheckerInputs& inputs);
std::unique_ptr<Observer> make_termination_checker(const CheckerInputs& inputs);
std::unique_ptr<Observer> make_product_checker(const CheckerInputs& inputs);
std::unique_ptr<Observer> make_peer_checker(const CheckerInputs& inputs);

/// Checkers see each event in this order, so where two would object the earlier one reports.
inline std::vector<CheckerEntry> all_checkers() {
  using namespace kinds;
  return {
      {make_access_checker, {kOutOfBounds, kMisaligned, kWriteToInput}},
      {make_definedness_checker, {kUnwrittenOutput, kUninitializedRead, kRace, kAsyncHazard}},
      {make_barrier_checker, {kBarrierDivergence, kAsyncHazard}},
      {make_termination_checker, {kHang, kDeviceAssert}},
      {make_product_checker, {kAsyncHazard}},
      {make_peer_checker, {kRace, kAsyncHazard}},
  };
}

}  // namespace kerncheck::ptx
