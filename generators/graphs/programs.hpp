#pragma once

#include "core/domain.hpp"
#include "core/repertoire.hpp"
#include "generators/graphs/recipes.hpp"

namespace kerncheck {

/// A valid program that the target has spellings for. Throws Unsupported if it has none at all.
Program draw_program(const Repertoire& repertoire, const Speller& speller, const Steering& steering,
                     Random& random);

/// The plainest program that a few draws give for one op on an operand of this dtype. Nothing if
/// the target has no spelling for it.
std::optional<Program> draw_single_op(const Repertoire& repertoire, const Speller& speller,
                                      const Recipe& recipe, DType dtype, Random& random);

/// What a program's leaves may hold. The domain has no graph and no dimensions.
Domain domain_of(const Program& program, const Repertoire& repertoire);

/// A case for a program, with plain values.
Case draw_case(Program program, const Repertoire& repertoire, Random& random);
/// Other values and starts for the inputs. Constants and strides stay, and with them what the
/// framework has compiled.
void redraw_inputs(Case& test, const Repertoire& repertoire, Random& random);
/// The same with values of one regime alone, in dense tensors at the start of their buffers, or
/// else in shifted and padded ones.
void redraw_inputs(Case& test, const Repertoire& repertoire, size_t regime, bool shifted,
                   Random& random);

}  // namespace kerncheck
