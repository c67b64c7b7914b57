#include "targets/cuda/standalone/program.hpp"

#include <algorithm>
#include <cctype>

#include "core/util/error.hpp"
#include "core/util/files.hpp"
#include "core/util/text.hpp"
#include "targets/cuda/kernel.hpp"

namespace kerncheck::cuda {
namespace {

namespace fs = std::filesystem;
using Role = ptx::Buffer::Role;

constexpr int64_t kMaxElements = 1 << 20;
constexpr size_t kColumns = 100;

// A string literal, which is safe in a comment too.
std::string literal(const std::string& text) {
  std::string escaped;
  for (const unsigned char c : text) {
    const bool is_plain = std::isprint(c) != 0 && c != '"' && c != '\\' && c != '?';
    escaped += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:03o}", c);
  }
  return '"' + escaped + '"';
}

// A word for a shell, in a comment.
std::string word(const std::string& text) {
  std::string escaped;
  bool is_plain = !text.empty();
  for (const unsigned char c : text) {
    is_plain &= std::isalnum(c) != 0 || std::string_view("-_=+./,:").find(c) != std::string::npos;
    escaped += c == '\'' ? R"('\'')" : std::string(1, std::iscntrl(c) != 0 ? '?' : c);
  }
  return is_plain ? text : "'" + escaped + "'";
}

std::string number(double value) {
  if (std::isnan(value)) return "NAN";
  if (std::isinf(value)) return value < 0 ? "-INFINITY" : "INFINITY";
  return fmt::format("{:#}", value);
}

std::string listed(int64_t count, const std::function<std::string(int64_t)>& item) {
  std::string text = "       {";
  for (size_t line = 0, i = 0; std::cmp_less(i, count); ++i) {
    const std::string next = item(static_cast<int64_t>(i));
    if (i > 0) text += ',';
    if (i > 0 && text.size() - line + next.size() + 3 > kColumns) {
      line = text.size() + 1;
      text += "\n       ";
    }
    text += (i > 0 ? " " : "") + next;
  }
  return text + "},\n";
}

std::string bits_of(const Tensor& tensor) {
  return listed(tensor.bytes.empty() ? 0 : tensor.size(),
                [&](int64_t i) { return fmt::format("{:#x}", tensor.bits(i)); });
}

std::string tensor_text(const ptx::Buffer& buffer, const std::vector<Acceptance>& accepted,
                        const Tensor& wrong) {
  const TensorSlice& slice = *buffer.slice;
  const DTypeInfo& type = info(slice.tensor.dtype);
  const FloatFormat format = type.format ? *type.format : FloatFormat{};
  return fmt::format("      {{{}, /* {} */ {{{}, {}, {}, {}, {}}}, {}, {}, {}, {{{}}}, {{{}}},\n",
                     literal(buffer.name), type.name, type.bytes(), format.exponent_bits,
                     format.mantissa_bits, type.is_signed,
                     format.specials == FloatFormat::Specials::ieee, buffer.role == Role::input,
                     buffer.role == Role::output, slice.layout.start, join(slice.tensor.shape),
                     join(slice.layout.strides)) +
         bits_of(slice.tensor) +
         listed(std::ssize(accepted),
                [&](int64_t i) {
                  return fmt::format("{{{}, {}, {}}}", number(accepted[i].low),
                                     number(accepted[i].high), accepted[i].nan);
                }) +
         bits_of(wrong) + "      },\n";
}

std::string parameters_text(const ptx::Launch& launch, const std::vector<size_t>& offsets,
                            const std::vector<FormulaSetting>& args) {
  std::string bytes;
  std::vector<std::string> pointers;
  for (size_t i = 0; i < offsets.size(); ++i) {
    const size_t end = i + 1 < offsets.size() ? offsets[i + 1] : launch.parameters.size();
    bytes += fmt::format("      {{{}}},  // {}\n",
                         join(std::span(launch.parameters).subspan(offsets[i], end - offsets[i])),
                         literal(args[i].text));
    std::vector<std::string> own;
    for (const auto& [offset, buffer] : launch.pointers) {
      if (offsets[i] <= offset && offset < end)
        own.push_back(fmt::format("{{{}, {}}}", offset - offsets[i], buffer));
    }
    pointers.push_back(fmt::format("std::vector<repro::Pointer>{{{}}}", join(own)));
  }
  return fmt::format("  launch.parameters = {{\n{}  }};\n  launch.pointers = {{\n      {}}};\n",
                     bytes, join(pointers, ",\n      "));
}

std::string resets_text(const CudaSection& section) {
  return join(section.host_resets, "", [](const std::string& name) {
    return fmt::format("  launch.host_resets.push_back(repro::variable({}));\n", name);
  });
}

const char* sanitizer_for(const std::string& kind) {
  if (kind == kinds::kRace || kind == kinds::kAsyncHazard) return R"("racecheck")";
  if (kind == kinds::kUninitializedRead) return R"("initcheck")";
  if (kind == kinds::kBarrierDivergence) return R"("synccheck")";
  return kind == kinds::kOutOfBounds ? R"("memcheck")" : "nullptr";
}

// The harness comes before the source, whose macros might otherwise change it.
std::string preamble(const CudaSection& section, const TargetFile& file, const Finding& finding,
                     const fs::path& path) {
  const fs::path folder = weakly_canonical(absolute(path)).parent_path();
  const fs::path from = file.path.parent_path();
  const fs::path program = (folder / path.stem()).lexically_proximate(from);
  std::vector<std::string> command{"nvcc", "-arch=" + section.arch};
  command.insert(command.end(), section.flags.begin(), section.flags.end());
  // The source's host code may call into a library that the kernel does not need.
  command.insert(command.end(),
                 {"-Xcompiler=-ffunction-sections,-fdata-sections", "-Xlinker=--gc-sections"});
  command.insert(command.end(), {program.string() + ".cu", "-o", program});
  return fmt::format(
      "// {}: {}\n// with {}.\n"
      "// It exits 1 while the bug is there, 0 when it is gone, and 3 if it cannot tell. Run:\n"
      "//   (cd {} && {}) && {}\n\n"
      "{}\n#define main main_of_the_source\n#include \"{}\"\n#undef main\n",
      finding.defect.kind, literal(finding.defect.summary), describe(finding.test.dims),
      word(from.lexically_proximate(folder)), join(command, " ", word), word("." / path.stem()),
      read_file(data_folder() / "targets/cuda/standalone/harness.cuh", 1),
      section.source.lexically_proximate(folder).string());
}

}  // namespace

std::string write_standalone(const CudaSection& section, const TargetFile& file,
                             const Finding& finding,
                             const std::function<ExpectedOutputs()>& expected,
                             const fs::path& path) {
  for (const auto& [name, slice] : finding.test.tensors) {
    if (slice.tensor.size() > kMaxElements)
      throw InputError("--emit takes at most {} elements, and {} has more", kMaxElements, name);
  }
  const Kernel kernel(section, file);
  const ptx::Launch launch = kernel.launch(finding.test);
  ExpectedOutputs outputs = expected();
  const auto tensor = [&](const ptx::Buffer& buffer) {
    return tensor_text(buffer, outputs.accepted[buffer.name], outputs.known_wrong[buffer.name]);
  };
  const auto sizes = [](const ptx::Dim3& size) {
    return join(size, ", ", [](int64_t one) { return std::clamp<int64_t>(one, 0, UINT32_MAX); });
  };
  const std::string& kind = finding.defect.kind;
  return preamble(section, file, finding, path) +
         fmt::format(
             "\nint main(int argc, char** argv) {{\n"
             "  repro::Launch launch{{(const void*){}, dim3({}), dim3({}), {}}};\n{}"
             "  launch.tensors = {{\n{}  }};\n"
             "  launch.finding = {};\n  launch.tool = {};\n"
             "  launch.may_hang = {};\n  launch.may_not_launch = {};\n{}"
             "  return repro::main(argc, argv, launch);\n}}\n",
             kernel.address(), sizes(launch.grid), sizes(launch.block),
             std::clamp<int64_t>(launch.dynamic_shared, INT32_MIN, INT32_MAX),
             parameters_text(launch, kernel.program().parameter_offsets, section.args),
             join(launch.buffers, "", tensor), literal(finding.defect.summary), sanitizer_for(kind),
             kind == kinds::kHang || kind == kinds::kBarrierDivergence,
             kind == kinds::kInvalidLaunch, resets_text(section));
}

}  // namespace kerncheck::cuda
