#pragma once

#include <memory>
#include <string>

#include "oracle/judge/oracle.hpp"
#include "targets/python/interpreter.hpp"
#include "targets/target.hpp"

namespace kerncheck {

/// The user's choices about how a target is opened and judged, from flags such as --device and
/// --contract, or from the Python package's keyword arguments.
struct TargetOptions {
  DeviceChoice device = DeviceChoice::automatic;
  std::string contract;            ///< If not empty, it replaces the target file's.
  bool mpfr_only = false;          ///< Judge every element with MPFR, and none with float64.
  double memory = kDefaultMemory;  ///< What the oracle may use, in bytes.
  /// If set, an inexact reference beside a correct candidate gives a note, and not a finding.
  bool forgives_reference = false;
  std::shared_ptr<python::Interpreter> interpreter = std::make_shared<python::Interpreter>();
  std::string python;  ///< The interpreter's path, if the user named one.
  Limits limits;
  std::optional<int> arch;  ///< Of the virtual GPU, if the user named one.

  /// The virtual GPU that Python must be started on, if any.
  [[nodiscard]] std::optional<int> virtual_arch() const {
    return device == DeviceChoice::virtual_gpu ? std::optional(arch.value_or(80)) : std::nullopt;
  }
};

}  // namespace kerncheck
