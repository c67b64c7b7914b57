#pragma once

namespace kerncheck {

class KernelSearch;

/// A source of new cases for a kernel. It offers them to a search until it has no more, or the
/// search ends. Each engine is defined in a file of its own in this folder.
struct Engine {
  const char* name;  ///< As reports and --engine spell it.
  void (*run)(KernelSearch& search);
};

/// Mutates choices with libFuzzer, guided by the kernel's coverage and the values that it compares.
extern const Engine kLibFuzzerEngine;
/// Draws choices blindly with RapidCheck, which also shrinks failing choices before the case itself
/// is shrunk.
extern const Engine kRapidCheckEngine;
/// Runs the conformance suite: named cases that depend on nothing but the target file.
extern const Engine kSuiteEngine;
/// Draws choices from the seed alone, and takes the input regimes in turn.
extern const Engine kRegimesEngine;

}  // namespace kerncheck
