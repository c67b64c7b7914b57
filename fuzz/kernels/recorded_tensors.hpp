#pragma once

#include <string>
#include <vector>

#include "fuzz/search/campaign.hpp"

namespace kerncheck {

/// The inputs and outputs of a call that was made elsewhere, as `kerncheck judge` reads them from
/// files. They can be judged without running any code.
struct RecordedTensors {
  Outputs inputs, outputs;
  Dims dims;  ///< Those that the shapes do not give.
};

/// From arguments of the form NAME=FILE, FILE (for all the arrays in it) or DIMENSION=NUMBER. A
/// tensor that is both read and assigned is NAME.in before the call. Throws InputError.
RecordedTensors read_recording(const Domain& domain, const std::vector<std::string>& arguments,
                               python::Interpreter& interpreter);

/// The case that has the recording's inputs. Its dimensions need not be within the domain's ranges.
/// Throws InputError where the dtypes or shapes do not fit.
Case case_of(const Domain& domain, RecordedTensors recording);

/// Judges one recording, and runs no kernel. `record` is given the file's domain once it is
/// complete.
TargetResult judge_recording(TargetFile file, const TargetOptions& options,
                             const std::function<RecordedTensors(const Domain&)>& record);

}  // namespace kerncheck
