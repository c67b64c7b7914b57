#pragma once

#include "core/domain.hpp"
#include "core/repertoire.hpp"
#include "generators/graphs/steering.hpp"

namespace kerncheck {

/// A valid program that the target has spellings for. Throws Unsupported if it has none at all.
Program draw_program(const Repertoire& repertoire, const Speller& speller, const Steering& steering,
                     Random& random);

/// What a program's leaves may hold. The domain has no graph and no dimensions.
Domain domain_of(const Program& program, const Repertoire& repertoire);

/// A case for a program, with plain values.
Case draw_case(Program program, const Repertoire& repertoire, Random& random);
/// Other values and starts for the inputs. Constants and strides stay, and with them what the
/// framework has compiled.
void redraw_inputs(Case& test, const Repertoire& repertoire, Random& random);

}  // namespace kerncheck
