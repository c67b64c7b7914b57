#include "ptx/device/device.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <numeric>

#include "core/util/error.hpp"
#include "ptx/checkers/checked_executor.hpp"

namespace kerncheck::ptx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr uint64_t kFourGiB = uint64_t{1} << 32;

// A kernel with the pointers %x and %y. %xt and %yt point at the thread's own word of each. All but
// `body` is on one line, so lines count from the start of `body`.
std::string entry(const std::string& name, const std::string& body) {
  return ".entry " + name +
         "(.param .u64 x, .param .u64 y) { .reg .pred %p; .reg .b32 %r<4>, %t;"
         ".reg .b64 %x, %y, %xt, %yt, %d; .shared .align 4 .b8 tile[256];"
         "ld.param.u64 %x, [x]; ld.param.u64 %y, [y]; mov.u32 %t, %tid.x;"
         "mad.wide.u32 %xt, %t, 4, %x; mad.wide.u32 %yt, %t, 4, %y;" +
         body + " ret; }";
}

Module module_of(const std::string& text, const std::string& file) {
  return parse_module(text + "\n.address_size 64\n", file);
}

const std::string kCopy = "ld.global.u32 %r0, [%xt]; st.global.u32 [%yt], %r0;";
// The branch is on the second line.
const std::string kBranch = "ld.global.u32 %r0, [%xt]; setp.eq.u32 %p, %r0, 12345;\n@%p trap;";

int64_t resident_bytes() {
  int64_t mapped = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * getpagesize();
}

class OnDevice : public testing::Test {
 protected:
  // The decoded kernel is destroyed before this returns. Without a defect, the kind is "clean".
  Defect launch(const Module& module, const std::string& name, uint64_t x, uint64_t y,
                int threads = 1) {
    const DecodedKernel kernel =
        decode_kernel(module, module.functions.at(name), {}, Host::present);
    Launch call{.block = {threads, 1, 1}, .parameters = std::vector<uint8_t>(16)};
    std::memcpy(call.parameters.data(), std::array{x, y}.data(), 16);
    return CheckedExecutor(kernel).run(device, call, 100'000).defect.value_or(Defect{"clean"});
  }

  Defect run(const std::string& file, const std::string& body, uint64_t x, uint64_t y = 0,
             int threads = 1) {
    return launch(module_of(entry("k", body), file), "k", x, y, threads);
  }

  void write(uint64_t address, const std::vector<uint32_t>& words) {
    device.copy_from_host(address,
                          {reinterpret_cast<const uint8_t*>(words.data()), 4 * words.size()});
  }

  // Every word must be defined.
  std::vector<uint32_t> read(uint64_t address, size_t count) {
    std::vector<uint32_t> words(count);
    const auto defect =
        device.copy_to_host({reinterpret_cast<uint8_t*>(words.data()), 4 * count}, address);
    EXPECT_FALSE(defect) << defect.value_or(Defect{}).summary;
    return words;
  }

  Defect defect_in(uint64_t address, size_t bytes) {
    std::vector<uint8_t> copy(bytes);
    return device.copy_to_host(copy, address).value_or(Defect{"clean"});
  }

  Device device;
};

TEST_F(OnDevice, AnUndefinedValueNamesTheLineOfTheKernelThatLeftIt) {
  const uint64_t first = device.allocate(4, "first"), second = device.allocate(4, "second");
  const uint64_t third = device.allocate(4, "third");
  ASSERT_EQ(run("a.ptx", "\n\nld.shared.u32 %r0, [tile];\nst.global.u32 [%x], %r0;", first).kind,
            "clean");
  ASSERT_EQ(run("copy.ptx", kCopy, first, second).kind, "clean");
  device.copy(third, second, 4);
  for (const uint64_t address : {first, second, third}) {
    const Defect defect = run("b.ptx", kBranch, address);
    EXPECT_EQ(defect.kind, "uninitialized-read");
    EXPECT_EQ(defect.site.short_name(), "a.ptx:3");
    EXPECT_EQ(defect.summary,
              "a value loaded from shared tile before it was written decides a branch at b.ptx:2");
  }
  EXPECT_EQ(defect_in(third, 4).site.short_name(), "a.ptx:3");
  write(third, {7});
  EXPECT_EQ(run("b.ptx", kBranch, third).kind, "clean");
}

TEST_F(OnDevice, AnUnsetRegisterNamesTheStoreThatLeftItInMemory) {
  const uint64_t x = device.allocate(4, "x"), y = device.allocate(4, "y");
  run("a.ptx", "\n\n\nst.global.u32 [%x], %r3;", x);
  run("copy.ptx", kCopy, x, y);
  const Defect defect = run("b.ptx", kBranch, y);
  EXPECT_EQ(defect.site.short_name(), "a.ptx:4");
  EXPECT_THAT(defect.summary, HasSubstr("a variable that was never set"));
}

TEST_F(OnDevice, BytesThatAKernelMissedNameItsStoreBesideTheLoad) {
  const uint64_t x = device.allocate(32, "x");
  run("a.ptx", "\n\nst.global.u32 [%xt], %t;", x, 0, 7);
  EXPECT_EQ(run("b.ptx", kBranch, x, 0, 7).kind, "clean");
  const Defect defect = run("b.ptx", kBranch, x, 0, 8);
  EXPECT_EQ(defect.site.short_name(), "b.ptx:1");
  EXPECT_EQ(defect.other.short_name(), "a.ptx:3");
  EXPECT_THAT(defect.hint, HasSubstr("stored to x at a.ptx:3"));
  EXPECT_EQ(defect_in(x, 28).kind, "clean");
  EXPECT_EQ(defect_in(x, 32).summary, "byte 28 of x is copied to the host, and was never written");
}

TEST_F(OnDevice, ARacyValueIsReportedAsItsRaceInALaterLaunch) {
  const std::string store = "\nsetp.eq.u32 %p, %t, 40; @%p st.global.u32 [%x], 1;";
  const std::string load = "\nld.global.u32 %r0, [%x]; st.global.u32 [%yt], %r0;";
  // Warp 0 loads before warp 1 stores, so this race shows only in the second run.
  const uint64_t x = device.allocate(4, "x", Device::Contents::zeros),
                 y = device.allocate(256, "y");
  ASSERT_EQ(run("a.ptx", store + load, x, y, 64).kind, "clean");
  const Defect defect = run("b.ptx", kBranch, y);
  EXPECT_EQ(defect.kind, "race");
  EXPECT_EQ(defect.summary,
            "the store at a.ptx:2 and the load at a.ptx:3 meet in x with no order between them, "
            "and the value decides a branch at b.ptx:2");
  EXPECT_EQ(defect.site.thread, "block (0,0,0), thread (40,0,0)");
  EXPECT_EQ(defect.other.short_name(), "a.ptx:3");
  EXPECT_EQ(run("b.ptx", kBranch, y + 4 * 40).kind, "clean");
}

TEST_F(OnDevice, OriginsAreKeptOnlyWhileAnAllocationCitesThem) {
  const uint64_t kept = device.allocate(4, "kept");
  run("a.ptx", "st.global.u32 [%x], %r3;", kept);
  for (int i = 0; i < 200; ++i) {
    const uint64_t x = device.allocate(4, "x");
    run("junk.ptx", "st.global.u32 [%x], %r3;", x);
    device.free(x);
  }
  EXPECT_LT(device.origins().launches(), 100);
  EXPECT_EQ(run("b.ptx", kBranch, kept).site.short_name(), "a.ptx:1");
}

TEST_F(OnDevice, KernelsOfOneModuleShareItsVariables) {
  const std::string text =
      ".global .u32 count = 5; .global .u64 pointer = generic(count); .const .u32 step;" +
      entry("add", "ld.const.u32 %r1, [step]; red.global.add.u32 [count], %r1;") +
      entry("get", "ld.global.u64 %d, [pointer]; ld.u32 %r0, [%d]; st.global.u32 [%y], %r0;");
  const Module module = module_of(text, "m.ptx"), other = module_of(text, "m.ptx");
  const uint64_t y = device.allocate(4, "y");
  write(device.variable_address(module, "step"), {10});
  launch(module, "add", 0, 0, 3);
  launch(module, "add", 0, 0);
  launch(module, "get", 0, y);
  EXPECT_THAT(read(y, 1), ElementsAre(45));
  EXPECT_THAT(read(device.variable_address(module, "count"), 1), ElementsAre(45));
  launch(other, "get", 0, y);
  EXPECT_THAT(read(y, 1), ElementsAre(5));
  EXPECT_THROW(device.variable_address(module, "absent"), InputError);
}

TEST_F(OnDevice, EachCaseStartsWithFreshVariablesAtTheSameAddresses) {
  const Module module =
      module_of(".global .u32 count = 5;" +
                    entry("k", "atom.global.add.u32 %r0, [count], 1; st.global.u32 [%y], %r0;"),
                "m.ptx");
  const DecodedKernel kernel = decode_kernel(module, module.functions.at("k"));
  const TensorSlice y{{DType::u32, {1}}, {0, {1}}};
  const Launch call{.parameters = std::vector<uint8_t>(16),
                    .pointers = {{8, 0}},
                    .buffers = {{"y", Buffer::Role::output, &y}}};
  CheckedExecutor executor(kernel);
  EXPECT_THROW(executor.run(device, call, 1000), InputError);
  for (int i = 0; i < 2; ++i) {
    device.load_case(kernel, call);
    EXPECT_EQ(executor.run(device, call, 1000).outputs.at("y").bits(0), 5);
    // Two parameters and `count` come first.
    EXPECT_EQ(device.case_buffers()[0]->address, far_address(3));
  }
}

TEST_F(OnDevice, AHundredThousandAllocationsAreFoundByAddress) {
  constexpr uint32_t kCount = 100'000;
  std::vector<uint64_t> addresses;
  for (uint32_t i = 0; i < kCount; ++i) {
    addresses.push_back(device.allocate(4, "block " + std::to_string(i)));
    write(addresses.back(), {i});
  }
  const uint64_t table = device.allocate(8 * kCount, "table"), y = device.allocate(4 * kCount, "y");
  device.copy_from_host(table, {reinterpret_cast<const uint8_t*>(addresses.data()), 8 * kCount});
  // 1,000 threads follow 100 pointers each.
  const Defect gather =
      run("gather.ptx",
          "mad.wide.u32 %xt, %t, 8, %x; mov.u32 %r1, 0;"
          "again: ld.global.u64 %d, [%xt]; ld.global.u32 %r0, [%d]; st.global.u32 [%yt], %r0;"
          "add.u64 %xt, %xt, 8000; add.u64 %yt, %yt, 4000; add.u32 %r1, %r1, 1;"
          "setp.lt.u32 %p, %r1, 100; @%p bra again;",
          table, y, 1000);
  EXPECT_EQ(gather.kind, "clean");
  std::vector<uint32_t> expected(kCount);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(read(y, kCount), expected);
  EXPECT_EQ(run("b.ptx", kBranch, addresses[76'543], 0, 2).summary,
            "4-byte load at byte 4 of block 76543, which has 4");
  EXPECT_EQ(run("b.ptx", kBranch, addresses[99'999] - 4).summary,
            "4-byte load at byte -4 of block 99999, which has 4");
}

TEST_F(OnDevice, AKernelMayHaveMoreVariablesThanThereAreNearWindows) {
  std::string body = "mov.u32 %r0, 0;";
  for (int i = 0; i < 5000; ++i)
    body += "{ .local .u32 v; st.local.u32 [v], %r0; ld.local.u32 %r1, [v]; add.u32 %r0, %r1, 1; }";
  body += "st.shared.u32 [tile], %r0; ld.shared.u32 %r2, [tile]; st.global.u32 [%x], %r2;";
  const uint64_t x = device.allocate(4, "x");
  EXPECT_EQ(run("a.ptx", body, x).kind, "clean");
  EXPECT_THAT(read(x, 1), ElementsAre(5000));
}

TEST_F(OnDevice, OffsetsPastFourGiBDoNotAlias) {
  const int64_t before = resident_bytes();
  const uint64_t big = device.allocate(kFourGiB + 4096, "big"), y = device.allocate(256, "y");
  // Even lanes use the start, and odd lanes the same offsets 4 GiB on. Aliasing would be a race.
  const std::string place =
      "shr.u32 %r1, %t, 1; mad.wide.u32 %xt, %r1, 4, %x; and.b32 %r1, %t, 1;"
      "cvt.u64.u32 %d, %r1; shl.b64 %d, %d, 32; add.u64 %xt, %xt, %d;";
  ASSERT_EQ(run("a.ptx", place + "st.global.u32 [%xt], %t;" + kCopy, big, y, 64).kind, "clean");
  EXPECT_THAT(read(big, 3), ElementsAre(0, 2, 4));
  EXPECT_THAT(read(big + kFourGiB, 3), ElementsAre(1, 3, 5));
  EXPECT_THAT(read(y, 4), ElementsAre(0, 1, 2, 3));

  // Definedness is kept apart in both directions.
  const uint64_t low = big + 1024, high = low + kFourGiB;
  run("a.ptx", "st.global.u32 [%x], 1; st.global.u32 [%y+4], 1;", low, high);
  EXPECT_EQ(run("b.ptx", kBranch, high).kind, "uninitialized-read");
  EXPECT_EQ(run("b.ptx", kBranch, low + 4).kind, "uninitialized-read");
  EXPECT_EQ(run("b.ptx", kBranch, high + 4).kind, "clean");

  // A race up there is seen, even though a narrower access splits the shadow's cells in between.
  const Defect race =
      run("a.ptx",
          "setp.eq.u32 %p, %t, 0; @%p st.global.u32 [%y], 9; @%p st.global.u8 [%x], 9;"
          "setp.eq.u32 %p, %t, 32; @%p ld.global.u32 %r0, [%y]; @%p st.global.u32 [%y+8], %r0;",
          low, high, 64);
  EXPECT_EQ(race.kind, "clean");
  EXPECT_EQ(run("b.ptx", kBranch, high + 8).kind, "race");
  EXPECT_EQ(run("b.ptx", kBranch, low + 8).kind, "uninitialized-read");

  EXPECT_EQ(run("b.ptx", kBranch, big + kFourGiB + 4096).summary,
            "4-byte load at byte 4294971392 of big, which has 4294971392");
  EXPECT_LT(resident_bytes() - before, 64 << 20);
}

// The load of y races with a later store, and is discarded. That makes the launch run twice.
const std::string kHarmlessRace =
    "ld.global.u32 %r2, [%y]; setp.eq.u32 %p, %t, 63; @%p st.global.u32 [%y], 1;";

TEST_F(OnDevice, ARerunStartsFromTheMemoryThatTheLaunchFound) {
  const Module module = module_of(
      ".global .u32 runs;" +
          entry("k",
                kHarmlessRace +
                    "@%p red.global.add.u32 [runs], 1;"
                    "ld.global.u32 %r0, [%xt]; add.u32 %r0, %r0, 100; st.global.u32 [%xt], %r0;"),
      "m.ptx");
  // The words lie across the border of two pages.
  const uint64_t x = device.allocate(8192, "x") + 4000;
  std::vector<uint32_t> words(64);
  std::iota(words.begin(), words.end(), 0);
  write(x, words);
  const DecodedKernel kernel = decode_kernel(module, module.functions.at("k"));
  Launch call{.block = {64, 1, 1}, .parameters = std::vector<uint8_t>(16)};
  std::memcpy(call.parameters.data(),
              std::array{x, device.allocate(4, "y", Device::Contents::zeros)}.data(), 16);
  CoverageFeedback feedback;
  CheckedExecutor executor(kernel);
  executor.guide(feedback);
  EXPECT_FALSE(executor.run(device, call, 100'000).defect);
  // Each of two warps ran each instruction in each of two whole runs.
  EXPECT_GE(std::ranges::max(feedback.counters), 4);
  std::iota(words.begin(), words.end(), 100);
  EXPECT_EQ(read(x, 64), words);
  EXPECT_THAT(read(device.variable_address(module, "runs"), 1), ElementsAre(1));
}

TEST_F(OnDevice, ARerunStartsFromTheDefinednessThatTheLaunchFound) {
  // Thread 63 copies word 0 to word 1, and then defines word 0.
  const std::string body =
      kHarmlessRace +
      "\n@%p ld.global.u32 %r0, [%x]; @%p st.global.u32 [%x+4], %r0; @%p st.global.u32 [%x], 5;";
  const auto origin_after = [&](uint64_t x) {
    run("k.ptx", body, x, device.allocate(4, "y", Device::Contents::zeros), 64);
    EXPECT_THAT(read(x, 1), ElementsAre(5));
    return defect_in(x + 4, 4).site.short_name();
  };
  EXPECT_EQ(origin_after(device.allocate(12, "blank")), "k.ptx:2");
  const uint64_t partly = device.allocate(12, "partly written");
  write(partly + 8, {1});
  EXPECT_EQ(origin_after(partly), "k.ptx:2");
  const uint64_t junk = device.allocate(12, "junk", Device::Contents::zeros);
  run("a.ptx", "st.global.u32 [%x], %r3;", junk);
  EXPECT_EQ(origin_after(junk), "a.ptx:1");
}

// Each word holds its own index over 1,000, worked out when its page is first used.
class CountingStorage : public Storage {
 public:
  explicit CountingStorage(uint64_t size) {
    words_.reset(size / 4);
    filled.reset(size);
  }

  [[nodiscard]] uint64_t size() const override { return 4 * words_.size(); }
  uint8_t* data() override { return reinterpret_cast<uint8_t*>(words_.data()); }
  [[nodiscard]] bool is_lazy() const override { return true; }

  void materialize(uint64_t offset, uint64_t count) override {
    constexpr uint64_t kPage = PageSet::kPageBytes;
    for (uint64_t page = offset / kPage * kPage; page < offset + count; page += kPage) {
      if (!filled.insert(page)) continue;
      for (uint64_t i = page / 4; i < (page + kPage) / 4; ++i) words_[i] = i / 1000;
    }
  }

  PageSet filled;

 private:
  ZeroedArray<uint32_t> words_;
};

TEST_F(OnDevice, StorageMayComputeItsContentsFromTheIndex) {
  auto storage = std::make_unique<CountingStorage>(8 * kFourGiB);
  const PageSet& filled = storage->filled;
  const uint64_t x = device.allocate(std::move(storage), "x");
  const uint64_t y = device.allocate(4, "y", Device::Contents::zeros);
  const uint64_t far = x + 4 * uint64_t{7'000'000'000 - 2};
  const std::string doubles =
      "ld.global.u32 %r0, [%xt]; add.u32 %r0, %r0, %r0; st.global.u32 [%xt], %r0;";
  EXPECT_EQ(run("a.ptx", kHarmlessRace + doubles, far, y, 64).kind, "clean");
  EXPECT_THAT(read(far - 4, 4), ElementsAre(6'999'999, 13'999'998, 13'999'998, 14'000'000));
  EXPECT_THAT(read(x + 4 * 5000, 1), ElementsAre(5));
  EXPECT_LE(filled.pages().size(), 3);
}

TEST_F(OnDevice, AViewNarrowsTheBoundsOfItsAllocation) {
  const uint64_t x = device.allocate(64, "x", Device::Contents::zeros);
  const std::string store = "st.global.u32 [%x], 7;";
  // Two rows of two words, which are words 1, 2, 9 and 10 of the allocation.
  device.set_view(x + 4, View({2, 2}, {8, 1}), 4);
  for (uint64_t word = 0; word < 16; ++word) {
    const bool is_element = word == 1 || word == 2 || word == 9 || word == 10;
    EXPECT_EQ(run("a.ptx", store, x + 4 * word).kind, is_element ? "clean" : "out-of-bounds")
        << word;
  }
  EXPECT_THAT(read(x, 12), ElementsAre(0, 7, 7, 0, 0, 0, 0, 0, 0, 7, 7, 0));
  EXPECT_THAT(run("b.ptx", kBranch, x + 12).summary, HasSubstr("a gap between the elements of x"));
  EXPECT_THROW(device.set_view(x + 4, View({2, 2}, {14, 1}), 4), InputError);
  EXPECT_THROW(device.set_view(x, View({2, 2}, {1, 1}), 4), InputError);
  device.clear_view(x);
  EXPECT_EQ(run("a.ptx", store, x + 60).kind, "clean");
}

TEST_F(OnDevice, FreedMemoryAndBadRangesAreRefused) {
  const uint64_t x = device.allocate(8, "x", Device::Contents::zeros);
  EXPECT_THROW(write(x + 4, {1, 2}), InputError);
  EXPECT_THROW(write(x - 4, {1}), InputError);
  EXPECT_THROW(device.copy(x + 2, x, 4), InputError);
  EXPECT_THROW(device.free(x + 4), InputError);
  EXPECT_THROW(device.allocate(uint64_t{1} << 42, "huge"), InputError);
  device.free(x);
  EXPECT_NE(device.allocate(8, "next"), x);
  EXPECT_THROW(device.free(x), InputError);
  EXPECT_THROW(write(x, {1}), InputError);
  EXPECT_THAT(run("b.ptx", kBranch, x).summary, HasSubstr("of x, which has been freed"));
}

}  // namespace
}  // namespace kerncheck::ptx
