#pragma once

// Names the ops to blame in a graph, so that one bug gets one name whichever graph showed it.

#include <span>
#include <string>

#include "core/graphs/program.hpp"

namespace kerncheck {

/// The contexts and ops of these steps, joined by "+". In a compiled graph any op may have a part
/// in a fault, even one that comes after it. Where there are several, ops that move data come
/// first, and ops that compilers treat alike, such as `min` and `max`, share a name.
/// A tag travels one way, so for a fault in one the ops keep their order.
std::string culprit_of(std::span<const Step> steps, bool is_about_a_tag = false);

/// Whether two signatures of findings in graphs name the same kind and the same ops. Either may be
/// spelled as an earlier release did, with the ops in the graph's order and under their own names.
bool is_same_graph_bug(const std::string& signature, const std::string& other);

}  // namespace kerncheck
