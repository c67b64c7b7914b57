// A large launch gives the same result on any number of cores. scripts/nightly also runs these
// tests under ThreadSanitizer.

#include <gtest/gtest.h>

#include <cstring>
#include <numeric>

#include "ptx/checkers/checked_executor.hpp"

namespace kerncheck::ptx {
namespace {

constexpr uint32_t kSpreadBlocks = 256, kSpreadThreads = 100,
                   kSpreadWords = kSpreadBlocks * kSpreadThreads;

struct SpreadResult {
  std::string defect;
  std::vector<uint8_t> x, y;
  int cores_used;
};

// x counts up from 0 and y starts undefined. Thread %t has worked for a while, has its word of x in
// %r0, and may use %xt and %yt, which point at its own words.
SpreadResult run_on_cores(const std::string& body, int cores) {
  const Module module = parse_module(
      ".address_size 64 .entry k(.param .u64 x, .param .u64 y) { .reg .pred %p; .reg .b32 %r<4>, "
      "%t;"
      ".reg .b64 %x, %y, %xt, %yt; .shared .align 4 .b8 tile[512]; ld.param.u64 %x, [x]; "
      "ld.param.u64 %y, [y];"
      "mad.lo.u32 %t, %ctaid.x, %ntid.x, %tid.x; mad.wide.u32 %xt, %t, 4, %x; mad.wide.u32 %yt, "
      "%t, 4, %y;"
      "mov.u32 %r1, 0; work: add.u32 %r1, %r1, 1; setp.lt.u32 %p, %r1, 100; @%p bra work;"
      "ld.global.u32 %r0, [%xt];\n" +
          body + " ret; }",
      "k.ptx");
  const DecodedKernel kernel = decode_kernel(module, module.functions.at("k"), {}, Host::present);
  Device device;
  std::vector<uint32_t> words(kSpreadWords);
  std::iota(words.begin(), words.end(), 0);
  const std::array pointers{device.allocate(4 * kSpreadWords, "x"),
                            device.allocate(4 * kSpreadWords, "y")};
  device.copy_from_host(pointers[0],
                        {reinterpret_cast<const uint8_t*>(words.data()), 4 * kSpreadWords});
  Launch launch{
      {kSpreadBlocks, 1, 1}, {kSpreadThreads, 1, 1}, 0, std::vector<uint8_t>(sizeof pointers)};
  std::memcpy(launch.parameters.data(), pointers.data(), sizeof pointers);
  CheckedExecutor executor(kernel, cores);
  std::optional<Defect> defect = executor.run(device, launch, 100'000).defect;
  SpreadResult result{"", std::vector<uint8_t>(4 * kSpreadWords),
                      std::vector<uint8_t>(4 * kSpreadWords), executor.cores_used()};
  const auto in_x = device.copy_to_host(result.x, pointers[0]),
             in_y = device.copy_to_host(result.y, pointers[1]);
  if (!defect) defect = in_x ? in_x : in_y;
  if (defect) result.defect = defect->kind + ": " + defect->summary + defect->site.thread;
  return result;
}

// `kind` is empty for a launch with no defect.
void expect_as_on_one_core(const std::string& body, const std::string& kind, bool is_spread) {
  const SpreadResult one = run_on_cores(body, 1);
  EXPECT_EQ(one.defect.substr(0, one.defect.find(':')), kind) << one.defect;
  for (const int cores : {2, 5}) {
    const SpreadResult many = run_on_cores(body, cores);
    EXPECT_EQ(many.defect, one.defect);
    EXPECT_TRUE(many.x == one.x && many.y == one.y);
    if (is_spread) {
      EXPECT_EQ(many.cores_used, cores);
    }
  }
}

const std::string kStoreOwn = "st.global.u32 [%yt], %r0;";

TEST(Cores, ShareBlocksThatKeepToThemselves) {
  expect_as_on_one_core(kStoreOwn, "", true);
  expect_as_on_one_core(kStoreOwn + "add.u32 %r0, %r0, 3; st.global.u32 [%xt], %r0;", "", true);
  expect_as_on_one_core(
      "mov.u32 %r1, tile; mad.lo.u32 %r2, %tid.x, 4, %r1; st.shared.u32 [%r2], %r0; bar.sync 0;"
      "ld.shared.u32 %r0, [%r1+40];" +
          kStoreOwn,
      "", true);
  // All read the first word of x, and only the second half of each word's bytes is stored to.
  expect_as_on_one_core("ld.global.u16 %r0, [%x]; st.global.u16 [%xt+2], %r0;" + kStoreOwn, "",
                        true);
}

TEST(Cores, FindARaceBetweenFarBlocks) {
  const std::string last = "setp.eq.u32 %p, %t, 25599;";
  expect_as_on_one_core(kStoreOwn + last + "@%p st.global.u32 [%y+20000], 1;", "race", false);
  expect_as_on_one_core(last + "@%p ld.global.u32 %r0, [%y+20000];" + kStoreOwn, "race", false);
  expect_as_on_one_core("setp.eq.u32 %p, %t, 5000; @%p ld.global.u32 %r0, [%x+102396];" +
                            kStoreOwn + "st.global.u32 [%xt], 7;",
                        "race", false);
  // Nothing else stores to x, so loads from it had gone unrecorded.
  expect_as_on_one_core(kStoreOwn + last + "@%p st.global.u32 [%x+20000], 1;", "race", false);
}

TEST(Cores, ReportTheFirstDefectInTheOrderOfBlocks) {
  expect_as_on_one_core(kStoreOwn + "rem.u32 %r1, %t, 9000; setp.eq.u32 %p, %r1, 8999; @%p trap;",
                        "device-assert", false);
  expect_as_on_one_core("setp.eq.u32 %p, %t, 20000; @%p ld.shared.u32 %r0, [tile];" + kStoreOwn,
                        "uninitialized-read", false);
}

TEST(Cores, KeepTheOrderOfAtomics) {
  const std::string body =
      "atom.global.add.u32 %r0, [%x], 1; mov.u32 %r1, 0;"
      "st.global.u32 [%yt], %r1;";
  EXPECT_EQ(run_on_cores(body, 2).cores_used, 1);
}

}  // namespace
}  // namespace kerncheck::ptx
