#include "tests/support/ptx.hpp"

#include <set>

#include "core/util/text.hpp"
#include "ptx/checkers/checked_executor.hpp"

namespace kerncheck {

Outcome run_ptx(const std::string& body, int threads, int blocks, const std::string& functions,
                uint64_t schedule, ptx::TensorCores device, int cluster) {
  const ptx::Module module = ptx::parse_module(
      ".version 8.0\n.target sm_80\n.address_size 64\n" + functions +
          ".entry k(.param .u64 out) {"
          ".reg .pred %p<8>; .reg .b16 %h<8>; .reg .b32 %r<8>, %t; .reg .b64 %d<8>, %y;"
          ".shared .align 16 .b8 tile[256]; ld.param.u64 %y, [out];"
          "mad.lo.u32 %t, %ctaid.x, %ntid.x, %tid.x;\n" +
          body + "\nmad.wide.u32 %y, %t, 4, %y; st.global.u32 [%y], %r0; ret; }",
      "test.ptx");
  const ptx::DecodedKernel program = ptx::decode_kernel(module, module.functions.at("k"));
  const TensorSlice y{{DType::u32, {threads * blocks}}, {0, {1}}};
  ptx::Launch launch{{blocks, 1, 1},
                     {threads, 1, 1},
                     0,
                     std::vector<uint8_t>(8),
                     {{0, 0}},
                     {{"y", ptx::Buffer::Role::output, &y}},
                     schedule,
                     device};
  if (cluster > 1) launch.cluster = {cluster, 1, 1};
  ptx::Device memory;
  memory.load_case(program, launch);
  return ptx::CheckedExecutor(program).run(memory, launch, 100'000);
}

std::string verdict_on_every_schedule(const std::string& body, int threads, int blocks,
                                      const std::string& functions, int cluster) {
  std::set<std::string> seen;
  for (uint64_t schedule = 0; schedule < 8; ++schedule) {
    const Outcome outcome =
        run_ptx(body, threads, blocks, functions, schedule, ptx::TensorCores::a100, cluster);
    seen.insert(outcome.defect ? outcome.defect->kind : "clean");
  }
  return join(seen);
}

std::vector<uint32_t> words_of(const Outcome& outcome) {
  std::vector<uint32_t> words;
  for (const auto& [name, tensor] : outcome.outputs) {
    for (int64_t i = 0; i < tensor.size(); ++i)
      words.push_back(static_cast<uint32_t>(tensor.bits(i)));
  }
  return words;
}

}  // namespace kerncheck
