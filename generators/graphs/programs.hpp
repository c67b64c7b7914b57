#pragma once

// Generates random programs for a graph target, and the inputs to run them on.

#include "core/domain/domain.hpp"
#include "core/graphs/capabilities.hpp"
#include "generators/graphs/recipes.hpp"

namespace kerncheck {

/// A valid program that the target has spellings for. Throws Unsupported if it has none at all.
Program draw_program(const GraphCapabilities& capabilities, const SpellingLookup& spellings_for,
                     const Steering& steering, Random& random);

/// The plainest program that a few draws give for one op on an operand of this dtype. Nothing if
/// the target has no spelling for it.
std::optional<Program> draw_single_op(const GraphCapabilities& capabilities,
                                      const SpellingLookup& spellings_for, const OpRecipe& recipe,
                                      DType dtype, Random& random);

/// What a program's leaves may hold. The domain has no graph and no dimensions.
Domain domain_of(const Program& program, const GraphCapabilities& capabilities);

/// A case for a program, with plain values.
Case draw_case(Program program, const GraphCapabilities& capabilities, Random& random);
/// Draws new values and starts for the inputs. Constants and strides stay as they are, so the
/// framework need not compile the program again.
void redraw_inputs(Case& test, const GraphCapabilities& capabilities, Random& random);
/// Draws new inputs of one regime. With `shifted` they get misaligned starts and padded strides;
/// without, they are dense and at the start of their buffers.
void redraw_inputs(Case& test, const GraphCapabilities& capabilities, size_t regime, bool shifted,
                   Random& random);

}  // namespace kerncheck
