// `kerncheck run` has nvcc add PTX for the virtual GPU to all that it builds. But nvcc refuses a
// second architecture when its output is PTX or a cubin alone. This runs as each process starts,
// and takes the flag back from such a command.

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

[[gnu::constructor]] static void spare_single_outputs(int count, char** words) {
  char* flags = std::getenv("NVCC_APPEND_FLAGS");
  if (!flags || std::strcmp(program_invocation_short_name, "nvcc") != 0) return;
  char* ours = nullptr;
  for (char* at = flags; (at = std::strstr(at, " -gencode arch=")) != nullptr; ++at) ours = at;
  for (int i = 1; i < count && ours; ++i) {
    for (const char* single : {"-ptx", "--ptx", "-cubin", "--cubin", "-optix-ir", "--optix-ir"}) {
      if (std::strcmp(words[i], single) == 0) *ours = '\0';
    }
  }
}
