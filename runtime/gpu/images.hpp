#pragma once

// Finds the PTX in what a program hands to CUDA: a fatbin, a cubin, or text.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kerncheck::runtime {

bool is_fatbin(const void* image);
bool is_cubin(const void* image);

/// The PTX that a GPU of this architecture would compile: one text for each source file, or none.
/// Wheels often have machine code for each GPU, and PTX only for the newest. That PTX then stands
/// in. `image` is a fatbin, or the wrapper in which nvcc registers one.
std::vector<std::string> ptx_in_fatbin(const void* image, int arch);

/// All the bytes of a cubin.
std::string_view whole_cubin(const void* image);
/// The most registers that any kernel of a cubin takes.
std::optional<int> registers_in_cubin(std::string_view cubin);
/// Triton keeps each cubin in its cache beside the PTX that it was made from. Empty if it has no
/// such one.
std::string ptx_in_tritons_cache(std::string_view cubin, const std::string& kernel);

}  // namespace kerncheck::runtime
