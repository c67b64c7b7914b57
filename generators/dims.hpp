#pragma once

#include "core/domain.hpp"
#include "generators/choices.hpp"

namespace kerncheck {

/// Draws one word. A word inside the range is the size itself, which is what lets a comparison
/// hint name a size; the word is rewritten to that form. Any other word seeds a draw that favours
/// small sizes and tile edges.
int64_t draw_dimension(const DimValues& values, Choices& choices);

}  // namespace kerncheck
