// libFuzzer harnesses for the parsers: `kerncheck_fuzz_parsers PARSER [FLAG | FOLDER]...`.
// Any input may be refused, but only with an error that a user would be shown as theirs.

#include <array>
#include <cctype>
#include <cstdio>
#include <map>

#include "core/results/codec.hpp"
#include "core/spec/spec.hpp"
#include "core/util/error.hpp"
#include "core/util/text.hpp"
#include "ptx/decode/decoded_kernel.hpp"
#include "targets/file/target_file.hpp"

extern "C" {
int LLVMFuzzerRunDriver(int* argc, char*** argv, int (*callback)(const uint8_t*, size_t));
void __sanitizer_cov_8bit_counters_init(uint8_t* start, uint8_t* stop);
}

namespace kerncheck {
namespace {

// Each returns a measure of what it understood.

size_t read_ptx(const std::string& text) {
  const ptx::Module module = ptx::parse_module(text, "k.ptx");
  size_t size = 0;
  for (const auto& [name, function] : module.functions) {
    if (function.is_entry) size += ptx::decode_kernel(module, function).code.size();
  }
  return size;
}

size_t read_spec(const std::string& text) {
  Case test{{{"n", 3}, {"rows", 2}, {"cols", 4}}};
  SpecScope scope{{"y"}, {"n", "rows", "cols"}};
  for (const auto& [name, shape] : std::map<std::string, Shape>{{"x", {2, 4}},
                                                                {"a", {2, 4}},
                                                                {"b", {4}},
                                                                {"g", {4}},
                                                                {"w", {4, 3}},
                                                                {"s", {}},
                                                                {"q", {1, 2, 4}},
                                                                {"k", {1, 3, 4}},
                                                                {"v", {1, 3, 4}},
                                                                {"i", {2}},
                                                                {"e", {0, 2}}}) {
    scope.tensors.insert(name);
    test.tensors[name] = {{name == "i" ? DType::i32 : DType::f32, shape},
                          {0, dense_strides(shape)}};
  }
  test.tensors["y"] = test.tensors["x"];
  return bind_inputs(parse_spec(text, scope), test).shapes.size();
}

size_t read_target(const std::string& text) {
  const Domain domain = parse_target_file(text, "k.toml").domain;
  if (domain.graph.nodes.empty()) return 0;  // Its reference has yet to give it one.
  const Case least = domain.skeleton({});
  return domain.refuse_shapes(least) ? 0 : domain.resolved(least).size();
}

size_t read_finding(const std::string& text) {
  return pack(parse_finding(text, "finding.json")).size();
}

size_t (*parser)(const std::string&) = nullptr;

// A counter for each kind of answer. They guide a build that has no instrumentation.
std::array<uint8_t, 1 << 12> answers;

int try_input(const uint8_t* data, size_t size) {
  std::string answer;
  try {
    answer = std::string(parser({data, data + size}) % 256, 'a');
  } catch (const InputError& error) {
    answer = error.what();
  } catch (const Unsupported& error) {
    answer = error.what();
  }
  std::erase_if(answer, [](unsigned char c) { return std::isalpha(c) == 0; });
  answers[stable_hash(answer) % answers.size()] = 1;
  return 0;
}

}  // namespace
}  // namespace kerncheck

int main(int argc, char** argv) {
  using namespace kerncheck;
  for (const auto& [name, function] : {std::pair("ptx", &read_ptx),
                                       {"spec", read_spec},
                                       {"target", read_target},
                                       {"finding", read_finding}}) {
    if (argc > 1 && std::string_view(argv[1]) == name) parser = function;
  }
  if (!parser) {
    std::fputs("name a parser: ptx, spec, target or finding\n", stderr);
    return 2;
  }
  --argc;
  argv[1] = argv[0];
  ++argv;
  // libFuzzer refuses these counters beside those that clang puts in.
  if (!KERNCHECK_INSTRUMENTED)
    __sanitizer_cov_8bit_counters_init(answers.data(), answers.data() + answers.size());
  return LLVMFuzzerRunDriver(&argc, &argv, try_input);
}
