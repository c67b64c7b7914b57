#pragma once

#include "oracle/models/model_faults.hpp"

namespace kerncheck {

/// A trace as the reports show it: only its layers, each with the layers that feed it and the
/// faults that show in it.
ModelView view_of(const ModelTrace& trace, const std::vector<ModelFault>& faults);

}  // namespace kerncheck
