// Pins the route and the traits of every op, since a change to either changes verdicts.

#include "oracle/judge/route.hpp"

#include <gtest/gtest.h>

#include "core/util/text.hpp"
#include "tests/support/domains.hpp"

namespace kerncheck {
namespace {

// The names of the ops for which `holds` is true, in alphabetical order.
std::string ops_where(const std::function<bool(const OpDef&)>& holds) {
  std::vector<std::string_view> names;
  for (const OpDef& op : all_ops()) {
    if (holds(op)) names.push_back(op.name);
  }
  return join(names, " ");
}

// The route of `y = expression`, where x is an f32 matrix and i is an i32 vector.
std::string route_name(const std::string& expression, DType result) {
  const Graph graph =
      make_domain("y = " + expression, {}, {{"x", "[]"}, {"i", "[]"}, {"y", "[]"}}).graph;
  Case test;
  test.tensors["x"] = {Tensor::zeros(DType::f32, {4, 4})};
  test.tensors["i"] = {Tensor::zeros(DType::i32, {4})};
  test.tensors["y"] = {Tensor::zeros(result, {})};
  const ShapeBinding binding = bind_inputs(graph, test);
  return oracle::name_of(oracle::route_of({graph, binding, test}, "y"));
}

TEST(Routes, AreStatedByEachOp) {
  const std::map<std::string_view, Route> special{
      {"argmax", Route::index},     {"argmin", Route::index},       {"argsort", Route::index},
      {"argtopk", Route::index},    {"quantize", Route::quantized}, {"scale_for", Route::scale},
      {"mx_exponent", Route::scale}};
  for (const auto& [name, route] : special) EXPECT_EQ(find_op(name).route, route) << name;
  for (const OpDef& op : all_ops())
    EXPECT_EQ(op.route == Route::interval, !special.contains(op.name)) << op.name;
}

TEST(Routes, OfAnOutputFollowItsLastComputingOpAndItsDtype) {
  using enum DType;
  EXPECT_EQ(route_name("exp(x)", f32), "interval");
  EXPECT_EQ(route_name("fake_quantize(x, to='i8')", f32), "interval");
  EXPECT_EQ(route_name("argmax(x) * 0.5", f32), "interval");
  EXPECT_EQ(route_name("transpose(x)", f32), "copy");
  EXPECT_EQ(route_name("gather(x, i)", f32), "copy");
  EXPECT_EQ(route_name("transpose(x)", f16), "interval");
  EXPECT_EQ(route_name("i + i", i32), "integer");
  EXPECT_EQ(route_name("arange(stop=4)", i32), "integer");
  EXPECT_EQ(route_name("argmax(x)", i64), "index");
  EXPECT_EQ(route_name("transpose(argsort(x))", i32), "index");
  EXPECT_EQ(route_name("quantize(x)", i8), "quantized");
  EXPECT_EQ(route_name("scale_for(x, to='i8')", f32), "scale");
  EXPECT_EQ(route_name("mx_exponent(x, to='f8e4m3fn')", u8), "scale");
}

TEST(OpTraits, BelongToTheseOpsAlone) {
  EXPECT_EQ(ops_where(&OpDef::converts), "cast");
  EXPECT_EQ(ops_where(&OpDef::is_kernels_choice), "quantize scale_for");
  EXPECT_EQ(ops_where(&OpDef::is_transparent), "copy reshape unsqueeze");
  EXPECT_EQ(ops_where(&OpDef::divides_integers), "floor_divide fmod remainder");
  EXPECT_EQ(ops_where(&OpDef::takes_empty_rows), "cumsum sum");
  EXPECT_EQ(ops_where(takes_slices), "read_slices write_slices");
  EXPECT_EQ(
      ops_where([](const OpDef& op) { return op.slice_access == OpDef::SliceAccess::writes; }),
      "write_slices");
  EXPECT_EQ(ops_where([](const OpDef& op) { return op.combines == OpDef::Combines::as_parts; }),
            "concat");
  EXPECT_EQ(ops_where([](const OpDef& op) { return op.combines == OpDef::Combines::as_factors; }),
            "mul");
}

}  // namespace
}  // namespace kerncheck
