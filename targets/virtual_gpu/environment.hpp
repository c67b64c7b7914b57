#pragma once

#include <map>
#include <string>

#include "core/results/result.hpp"
#include "core/util/files.hpp"
#include "runtime/protocol.hpp"

namespace kerncheck::virtual_gpu {

inline constexpr const char* kDeviceName = "virtual";

/// The number in an architecture's name, such as 80 for sm_80. Throws InputError if there is no
/// virtual GPU of it.
int parse_arch(const std::string& name);

/// What the virtual GPU checks, for reports.
DeviceInfo describe(int arch);

/// The environment variables that put a process and its children on the virtual GPU. Some name
/// files that last only as long as this object. Triton, Inductor and PyTorch's extensions get
/// caches of their own, so that nothing built here is ever used on a real GPU.
class Environment {
 public:
  /// Throws Unsupported if this build has no virtual GPU.
  explicit Environment(runtime::Settings settings);

  /// Called in the child, before it becomes the program.
  void apply() const;

 private:
  void add_libraries(runtime::Settings& settings);
  void add_toolkit(runtime::Settings& settings);
  void add_python(int arch);
  void add_programs(int arch);
  void extend(const std::string& name, const std::string& value, char separator, bool goes_first);

  ScratchFolder folder_;
  std::map<std::string, std::string> variables_;
};

}  // namespace kerncheck::virtual_gpu
