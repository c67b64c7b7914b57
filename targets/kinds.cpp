#include "targets/kinds.hpp"

#include <array>

#include "core/util/error.hpp"

namespace kerncheck {

// Each is defined in its kind's own folder.
using ReadSection = std::shared_ptr<const CodeSection>(const TomlValue&,
                                                       const std::filesystem::path&);
ReadSection read_cuda_section, read_triton_section, read_native_section, read_python_section;

std::span<const TargetKind> target_kinds() {
  static constexpr std::array kKinds{
      TargetKind{"cuda", read_cuda_section},
      TargetKind{"triton", read_triton_section},
      TargetKind{"native", read_native_section},
      TargetKind{"python", read_python_section},
  };
  return kKinds;
}

std::string CodeSection::standalone_program(const TargetFile& file, const Finding& /*finding*/,
                                            const std::function<ExpectedOutputs()>& /*expected*/,
                                            const std::filesystem::path& /*path*/) const {
  throw InputError("--emit needs a kernel in a CUDA source, and {} has none", file.name);
}

}  // namespace kerncheck
