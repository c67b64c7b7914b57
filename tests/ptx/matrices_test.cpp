// The layouts here are written out from the PTX ISA's tables, apart from the executor's.

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "core/util/text.hpp"
#include "tests/support/ptx.hpp"

namespace kerncheck {
namespace {

using ptx::TensorCores;
using testing::ElementsAre;

// The largest mma of one type: 16 by 8, and four registers of a deep.
class Mma {
 public:
  Mma(std::string type, DType dtype)
      : type_(std::move(type)), dtype_(info(dtype)), per_word_(32 / dtype_.bits) {}

  [[nodiscard]] int depth() const { return 8 * per_word_; }
  void set_a(int row, int k, double value) { put(row % 8, row / 8 + 2 * half_of(k), k, value); }
  void set_b(int k, int column, double value) { put(column, 4 + half_of(k), k, value); }
  void set_c(int row, int column, uint32_t bits) {
    words_[(4 * (row % 8) + column / 2) * kWords + 6 + row / 8 * 2 + column % 2] = bits;
  }

  /// Each lane's register `which` of the result.
  [[nodiscard]] std::vector<uint32_t> run(int which, TensorCores device) const {
    const std::string body = fmt::format(
        "{{ .reg .b32 w<10>; mov.u64 %d0, in; mad.wide.u32 %d0, %t, 40, %d0;"
        "ld.global.v2.b32 {{w0, w1}}, [%d0]; ld.global.v2.b32 {{w2, w3}}, [%d0+8];"
        "ld.global.v2.b32 {{w4, w5}}, [%d0+16]; ld.global.v2.b32 {{w6, w7}}, [%d0+24];"
        "ld.global.v2.b32 {{w8, w9}}, [%d0+32];"
        "mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{2}.{1} {{w6, w7, w8, w9}}, {{w0, w1, w2, w3}},"
        "{{w4, w5}}, {{w6, w7, w8, w9}}; mov.b32 %r0, w{3}; }}",
        depth(), dtype_.format ? "f32" : "s32", type_, 6 + which);
    return words_of(run_ptx(body, 32, 1,
                            fmt::format(".global .align 8 .b32 in[320] = {{{}}};", join(words_)), 0,
                            device));
  }

 private:
  static constexpr int kWords = 10;

  [[nodiscard]] int half_of(int k) const { return k / (4 * per_word_); }
  void put(int group, int word, int k, double value) {
    words_[(4 * group + k / per_word_ % 4) * kWords + word] |= dtype_.encode(value)
                                                               << (k % per_word_ * dtype_.bits);
  }

  std::string type_;
  const DTypeInfo& dtype_;
  int per_word_;
  std::vector<uint32_t> words_ = std::vector<uint32_t>(size_t{32} * kWords);
};

const std::map<std::string, DType> kTypes{{"f16", DType::f16},     {"bf16", DType::bf16},
                                          {"tf32", DType::f32},    {"e4m3", DType::f8e4m3fn},
                                          {"e5m2", DType::f8e5m2}, {"s8", DType::i8}};

TEST(Mma, MultipliesWholeMatricesOfEachType) {
  const auto a = [](int row, int k) { return (row * 5 + k * 3 + row * k / 3) % 9 - 4; };
  const auto b = [](int k, int column) { return (k * 2 + column * 5 + k * column / 2) % 7 - 3; };
  for (const auto& [type, dtype] : kTypes) {
    Mma mma(type, dtype);
    const DTypeInfo& result = info(dtype == DType::i8 ? DType::i32 : DType::f32);
    for (int i = 0; i < 16 * mma.depth(); ++i) mma.set_a(i % 16, i / 16, a(i % 16, i / 16));
    for (int i = 0; i < 8 * mma.depth(); ++i) mma.set_b(i / 8, i % 8, b(i / 8, i % 8));
    for (int i = 0; i < 128; ++i) mma.set_c(i / 8, i % 8, result.encode(i));
    for (int which = 0; which < 4; ++which) {
      std::vector<uint32_t> wanted;
      for (int lane = 0; lane < 32; ++lane) {
        const int row = lane / 4 + which / 2 * 8;
        const int column = lane % 4 * 2 + which % 2;
        int sum = row * 8 + column;
        for (int k = 0; k < mma.depth(); ++k) sum += a(row, k) * b(k, column);
        wanted.push_back(result.encode(sum));
      }
      EXPECT_EQ(mma.run(which, TensorCores::h100), wanted) << type << ", register " << which;
    }
  }
}

std::vector<uint32_t> next_cell(std::istream& row) {
  std::string cell;
  std::getline(row, cell, '\t');
  std::istringstream words(cell);
  words >> std::hex;
  return {std::istream_iterator<uint32_t>(words), {}};
}

// The first element of a product, from the bits of a row of a, a column of b and an element of c.
uint32_t first_result(const std::string& type, const std::string& device,
                      const std::vector<uint32_t>& a, const std::vector<uint32_t>& b, uint32_t c) {
  const DTypeInfo& dtype = info(kTypes.at(type));
  Mma mma(type, dtype.dtype);
  for (int k = 0; const uint32_t bits : a) mma.set_a(0, k++, kF32.decode(bits));
  for (int k = 0; const uint32_t bits : b) mma.set_b(k++, 0, kF32.decode(bits));
  mma.set_c(0, 0, c);
  return mma.run(0, device == "a100" ? TensorCores::a100 : TensorCores::h100).at(0);
}

// The same from a `wgmma`. Both descriptors have strides of zero, and so every row is the first.
uint32_t first_warpgroup_result(const std::string& type, const std::vector<uint32_t>& a,
                                const std::vector<uint32_t>& b, uint32_t c) {
  const DTypeInfo& dtype = info(kTypes.at(type));
  const int bytes = dtype.bits / 8, depth = 32 / bytes;
  std::string body =
      "setp.ge.u32 %p0, %t, 64; mov.u32 %r1, rows; mad.lo.u32 %r2, %t, 8, %r1;"
      "@!%p0 st.shared.u64 [%r2], 0; bar.sync 0; setp.eq.u32 %p0, %t, 0;";
  for (size_t k = 0; k < 2 * a.size(); ++k) {
    const size_t at = k % a.size() * bytes;
    const uint32_t bits = (k < a.size() ? a : b)[k % a.size()];
    body += fmt::format("@%p0 st.shared.b{} [rows+{}], {};", dtype.bits,
                        k / a.size() * 256 + at / 16 * 128 + at % 16,
                        bytes == 4 ? bits : dtype.format->encode(kF32.decode(bits)));
  }
  body += fmt::format(
      "fence.proxy.async; bar.sync 0; bfe.u32 %r1, %r1, 4, 14; cvt.u64.u32 %d0, %r1;"
      "or.b64 %d0, %d0, 0x80000; add.u64 %d1, %d0, 16; mov.b32 %r0, {}; mov.b32 %r1, 0;"
      "mov.b32 %r2, 0; mov.b32 %r3, 0; wgmma.fence.sync.aligned;"
      "wgmma.mma_async.sync.aligned.m64n8k{}.f32.{}.{} {{%r0, %r1, %r2, %r3}}, %d0, %d1, 1, 1, 1{};"
      "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;",
      c, depth, type, type, bytes == 2 ? ", 0, 0" : "");
  return words_of(run_ptx(body, 128, 1, ".shared .align 128 .b8 rows[512];")).at(0);
}

TEST(Mma, AnH100AddsEightTf32ProductsInAStep) {
  Mma mma("tf32", DType::f32);
  for (int k = 0; k < 5; ++k) {
    mma.set_a(0, k, k == 0 ? 1 : 0x1p-25);
    mma.set_b(k, 0, 1);
  }
  EXPECT_EQ(mma.run(0, TensorCores::h100).at(0), kF32.encode(1 + 0x1p-23));
  EXPECT_EQ(mma.run(0, TensorCores::ada).at(0), kF32.encode(1));
}

TEST(Mma, AnH100MultipliesFp8AsF16AndAdaKeepsThirteenBits) {
  Mma mma("e4m3", DType::f8e4m3fn);
  mma.set_a(0, 0, 1);
  mma.set_b(0, 0, 1);
  mma.set_a(0, 2, 0x1p-9);
  mma.set_b(2, 0, 0x1p-9);
  mma.set_c(0, 0,
            kF32.encode(0x1.8p-24));  // Rounded up by an ordinary add, and cut by a tensor core.
  EXPECT_EQ(mma.run(0, TensorCores::h100).at(0), kF32.encode(1 + 0x1p-18 + 0x1p-23));
  EXPECT_EQ(mma.run(0, TensorCores::ada).at(0), kF32.encode(1));
}

// Measured on hardware by F. A. Khattak and M. Mikaitis.
class RecordedTensorCores : public testing::TestWithParam<std::string> {};

TEST_P(RecordedTensorCores, AreReproducedBitForBit) {
  const char* named = std::getenv("TENSOR_CORE_DATA");
  const std::filesystem::path folder = named ? named : SOURCE_DIR "/../shared/data/tensor-cores";
  if (!exists(folder))
    GTEST_SKIP() << "no recorded results in " << folder << "; set TENSOR_CORE_DATA";
  const std::string device = GetParam().substr(0, 4);
  const std::string name = GetParam().substr(5);
  const std::string type = name == "fp16" ? "f16" : name;
  std::ifstream file(folder / fmt::format("{}-{}.tsv", device, name));
  std::string line;
  std::getline(file, line);
  int rows = 0;
  for (; std::getline(file, line); ++rows) {
    std::istringstream row(line);
    const std::array cells{next_cell(row), next_cell(row), next_cell(row), next_cell(row)};
    // An H100 has its own fp8 arithmetic only in `wgmma`.
    if (info(kTypes.at(type)).bits > 8) {
      ASSERT_EQ(first_result(type, device, cells[0], cells[1], cells[2].at(0)), cells[3].at(0))
          << line;
    }
    if (device == "h100") {
      ASSERT_EQ(first_warpgroup_result(type, cells[0], cells[1], cells[2].at(0)), cells[3].at(0))
          << line;
    }
  }
  EXPECT_EQ(rows, 500);
}

INSTANTIATE_TEST_SUITE_P(All, RecordedTensorCores,
                         testing::Values("a100_fp16", "a100_bf16", "a100_tf32", "h100_fp16",
                                         "h100_bf16", "h100_tf32", "h100_e4m3", "h100_e5m2"),
                         [](const auto& row) { return row.param; });

// Element i of an 8 by 8 matrix in `tile` holds i, and %r2 is the address of row %t % 8.
const std::string kNumbered =
    "mov.u32 %r7, tile; mad.lo.u32 %r1, %t, 4, %r7; mad.lo.u32 %r3, %t, 0x20002, 0x10000;"
    "and.b32 %r2, %t, 7; mad.lo.u32 %r2, %r2, 16, %r7;";

TEST(MatrixMoves, GiveEachLaneTwoNeighboursOfARowOrAColumn) {
  std::vector<uint32_t> rows;
  std::vector<uint32_t> columns;
  for (uint32_t lane = 0; lane < 32; ++lane) {
    rows.push_back(2 * lane | (2 * lane + 1) << 16);
    const uint32_t upper = lane % 4 * 16 + lane / 4;
    columns.push_back(upper | (upper + 8) << 16);
  }
  const auto loaded = [](const std::string& form) {
    return words_of(run_ptx(kNumbered + "st.shared.u32 [%r1], %r3; bar.warp.sync -1;" +
                                "ldmatrix.sync.aligned.m8n8.x1" + form +
                                ".shared.b16 {%r0}, [%r2];",
                            32));
  };
  const auto stored = [](const std::string& form) {
    return words_of(run_ptx(kNumbered + "stmatrix.sync.aligned.m8n8.x1" + form +
                                ".shared.b16 [%r2], {%r3}; bar.warp.sync -1;"
                                "ld.shared.u32 %r0, [%r1];",
                            32));
  };
  EXPECT_EQ(loaded(""), rows);
  EXPECT_EQ(loaded(".trans"), columns);
  EXPECT_EQ(stored(""), rows);
  EXPECT_EQ(stored(".trans"), columns);
}

TEST(Fp8Conversions, RoundToEvenSaturateAndKeepTheFirstOperandHigh) {
  const auto narrowed = [](const std::string& form, const std::string& values) {
    return words_of(
        run_ptx("cvt.rn.satfinite." + form + ".f32 %h0, " + values + "; cvt.u32.u16 %r0, %h0;"));
  };
  EXPECT_THAT(narrowed("e4m3x2", "1.0625, 1.1875"), ElementsAre(0x383a));
  EXPECT_THAT(narrowed("e4m3x2", "-1000.0, 0f7FC00000"), ElementsAre(0xfe7f));
  EXPECT_THAT(narrowed("e5m2x2", "0f7F800000, 0.0000152587890625"), ElementsAre(0x7b01));
  EXPECT_THAT(narrowed("relu.e4m3x2", "-2.0, 2.0"), ElementsAre(0x0040));
  EXPECT_THAT(words_of(run_ptx("mov.b16 %h0, 0x7e01; cvt.rn.f16x2.e4m3x2 %r0, %h0;")),
              ElementsAre(0x5f001800));
}

}  // namespace
}  // namespace kerncheck
