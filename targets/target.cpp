#include "targets/target.hpp"

#include "core/util/error.hpp"
#include "core/util/files.hpp"
#include "core/util/text.hpp"
#include "targets/kinds.hpp"
#include "targets/packed_target.hpp"
#include "targets/python/interpreter.hpp"

namespace kerncheck {

std::unique_ptr<Target> open_target(TargetFile file, DeviceChoice device,
                                    std::shared_ptr<python::Interpreter> interpreter) {
  if (!file.code) {
    const auto kinds = target_kinds();
    const auto bracket = [](const TargetKind& kind) { return fmt::format("[{}]", kind.section); };
    throw InputError("{}:1: there is no kernel to run; add {} or {}", proximate(file.path).string(),
                     join(kinds.first(kinds.size() - 1), ", ", bracket), bracket(kinds.back()));
  }
  if (!interpreter) interpreter = std::make_shared<python::Interpreter>();
  const std::shared_ptr<const CodeSection> code = file.code;
  return open_packed(std::move(file), [&](TargetFile seen) {
    return code->open(std::move(seen), device, interpreter);
  });
}

std::string Target::fingerprint(std::set<uint64_t> more) const {
  more.merge(compiler_inputs());
  std::vector<std::filesystem::path> files{file_.path, file_.code->source_file()};
  if (file_.reference) files.push_back(file_.reference->source_file());
  return fingerprint_of(files, std::move(more));
}

std::string fingerprint_of(const std::vector<std::filesystem::path>& files,
                           std::set<uint64_t> more) {
  more.merge(content_hashes(files));
  return fmt::format("{:016x}", stable_hash(join(more)));
}

}  // namespace kerncheck
