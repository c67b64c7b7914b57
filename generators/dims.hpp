#pragma once

// Generates the size of one dimension.

#include "core/domain/domain.hpp"
#include "generators/choices.hpp"

namespace kerncheck {

/// Draws one word. A word inside the range is the size itself, so a search can ask for a size that
/// it saw in a comparison. Any other word seeds a draw that favours small sizes and tile edges, and
/// is then overwritten with the size.
int64_t draw_dimension(const DimValues& values, Choices& choices);

}  // namespace kerncheck
