#include "targets/target_file.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "core/spec.hpp"
#include "core/text.hpp"
#include "targets/toml_value.hpp"

namespace kerncheck {
namespace {

using Kind = TomlValue::Kind;

constexpr size_t kMaxEntries = 64;

template <class Action>
auto about(const TomlValue& value, Action&& action) {
  return in_context(value.where() + ": " + value.name, std::forward<Action>(action));
}

Syntax formula(const TomlValue& value) {
  if (value.kind == Kind::integer || value.kind == Kind::flag)
    return Syntax::of(value.integer_value);
  if (value.kind == Kind::real) return Syntax::of(value.real_value);
  if (value.kind != Kind::text) value.fail("expected a number, or an expression in quotes");
  return about(value, [&] { return parse_expression(value.string_value); });
}

Setting setting(const TomlValue& value) {
  Setting result{{.kind = Syntax::Kind::list}, "[...]", value.where()};
  if (value.kind == Kind::list) {
    for (const TomlValue& field : value.children)
      result.value.children.push_back(setting(field).value);
  } else {
    result.value = formula(value);
    result.text = value.kind == Kind::text ? value.string_value : result.value.text;
  }
  return result;
}

const std::vector<TomlValue>& pair_of(const TomlValue& value) {
  if (value.list().size() != 2) {
    value.fail("a range is [lowest, highest]; for a list of values write { one_of = [...] }");
  }
  return value.children;
}

const std::vector<TomlValue>& named_entries(const TomlValue& table) {
  if (table.entries().size() > kMaxEntries)
    table.fail(fmt::format("at most {} are allowed", kMaxEntries));
  for (const TomlValue& entry : table.children) {
    if (!is_identifier(entry.key)) entry.fail("a name is made of letters, digits and underscores");
  }
  return table.children;
}

DimSpec read_dim(const TomlValue& value) {
  DimSpec dim{value.key, value.where()};
  const TomlValue* range = &value;
  if (value.kind == Kind::table) {
    value.allow_keys({"range", "multiple_of", "one_of"});
    if (const TomlValue* listed = value.find("one_of")) {
      if (value.children.size() > 1) value.fail("one_of cannot be combined with another key");
      for (const TomlValue& item : listed->list()) dim.one_of.push_back(item.integer());
      if (dim.one_of.empty()) listed->fail("the list is empty");
      return dim;
    }
    if (const TomlValue* step = value.find("multiple_of")) dim.multiple_of = step->positive();
    range = &value.at("range");
  } else if (value.kind != Kind::list) {
    dim.low = dim.high = formula(value);
    return dim;
  }
  dim.low = formula(pair_of(*range)[0]);
  dim.high = formula(pair_of(*range)[1]);
  return dim;
}

void read_layout(const TomlValue& value, TensorSpec& spec) {
  if (const TomlValue* strides = value.find("strides")) {
    constexpr std::array<std::string_view, 3> kKinds{"contiguous", "rows", "any"};
    const auto* const kind = std::ranges::find(kKinds, strides->text());
    if (kind == kKinds.end()) {
      strides->fail(
          fmt::format("unknown kind '{}'; the kinds are {}", strides->text(), join(kKinds)));
    }
    spec.strides = static_cast<StrideKind>(kind - kKinds.begin());
  }
  if (const TomlValue* align = value.find("align")) {
    spec.align = align->positive();
    if (!std::has_single_bit(static_cast<uint64_t>(spec.align)) || spec.align > 4096) {
      align->fail("expected a power of two, in bytes, up to 4096");
    }
  }
  if (const TomlValue* step = value.find("stride_multiple_of")) {
    spec.stride_multiple_of = step->positive();
    if (spec.strides == StrideKind::contiguous) step->fail(R"(it needs strides = "rows" or "any")");
    if (spec.stride_multiple_of > 1 << 20) step->fail("expected at most 2^20");
  }
  if (const TomlValue* span = value.find("max_span")) spec.max_span = span->positive();
}

TensorSpec read_tensor(const TomlValue& value) {
  value.allow_keys({"dtype", "shape", "strides", "align", "stride_multiple_of", "max_span", "range",
                    "finite", "init", "scratch"});
  TensorSpec spec{value.key, value.where()};
  const TomlValue& dtype = value.at("dtype");
  spec.dtype = about(dtype, [&, name = dtype.text()] { return parse_dtype(name); });
  for (const TomlValue& extent : value.at("shape").list()) spec.shape.push_back(formula(extent));
  if (spec.shape.size() > kMaxRank) value.fail(fmt::format("the rank may be at most {}", kMaxRank));
  read_layout(value, spec);
  if (const TomlValue* range = value.find("range")) {
    spec.range = {pair_of(*range)[0].real(), pair_of(*range)[1].real()};
    if (!(spec.range->first <= spec.range->second)) range->fail("the lowest value must come first");
  }
  if (const TomlValue* finite = value.find("finite")) spec.finite = finite->flag();
  if (const TomlValue* init = value.find("init")) spec.init = init->real();
  if (const TomlValue* scratch = value.find("scratch")) spec.scratch = scratch->flag();
  return spec;
}

std::vector<Setting> read_extent(const TomlValue& value) {
  if (value.kind != Kind::list) return {setting(value)};
  if (value.children.empty() || value.children.size() > 3)
    value.fail("expected one to three sizes");
  std::vector<Setting> sizes;
  sizes.reserve(value.children.size());
  for (const TomlValue& size : value.children) sizes.push_back(setting(size));
  return sizes;
}

CudaSection read_cuda(const TomlValue& value, const std::filesystem::path& folder) {
  value.allow_keys({"source", "kernel", "flags", "arch", "grid", "block", "shared", "args"});
  CudaSection cuda;
  const TomlValue& source = value.at("source");
  cuda.source = weakly_canonical(folder / source.text());
  if (!is_regular_file(cuda.source)) source.fail("there is no file " + cuda.source.string());
  cuda.kernel = value.at("kernel").text();
  cuda.kernel_where = value.at("kernel").where();
  if (const TomlValue* flags = value.find("flags")) {
    for (const TomlValue& flag : flags->list()) cuda.flags.push_back(flag.text());
  }
  if (const TomlValue* arch = value.find("arch")) {
    cuda.arch = arch->text();
    if (!cuda.arch.starts_with("sm_") || !is_identifier(cuda.arch)) {
      arch->fail(fmt::format("expected a name such as sm_80, not '{}'", cuda.arch));
    }
  }
  cuda.grid = read_extent(value.at("grid"));
  cuda.block = read_extent(value.at("block"));
  if (const TomlValue* shared = value.find("shared")) cuda.shared = setting(*shared);
  for (const TomlValue& arg : value.at("args").list()) cuda.args.push_back(setting(arg));
  cuda.args_where = value.at("args").where();
  return cuda;
}

Domain read_domain(const TomlValue& root) {
  Domain domain;
  const TomlValue& spec = root.at("spec");
  SpecScope scope{.file = spec.file, .first_line = spec.first_text_line};
  if (const TomlValue* dims = root.find("dims")) {
    for (const TomlValue& dim : named_entries(*dims)) {
      domain.dims.push_back(read_dim(dim));
      scope.dims.insert(dim.key);
    }
  }
  for (const TomlValue& tensor : named_entries(root.at("tensors"))) {
    if (scope.dims.contains(tensor.key)) tensor.fail("a dimension has the same name");
    domain.tensors.push_back(read_tensor(tensor));
    scope.tensors.insert(tensor.key);
  }
  domain.graph = parse_spec(spec.text(), scope);
  for (TensorSpec& tensor : domain.tensors) {
    tensor.assigned = domain.graph.outputs.contains(tensor.name);
    tensor.read =
        tensor.init || domain.graph.reads(tensor.name) || !(tensor.assigned || tensor.scratch);
    if (tensor.assigned && tensor.scratch) {
      throw InputError("{}: the spec assigns {}, so it cannot be scratch", tensor.where,
                       tensor.name);
    }
    if (!tensor.read && (tensor.range || tensor.finite)) {
      throw InputError("{}: range and finite describe inputs, and {} is not one", tensor.where,
                       tensor.name);
    }
  }
  if (const TomlValue* contract = root.find("contract")) {
    domain.contract = contract->text();
    domain.contract_where = contract->where();
  }
  return domain;
}

}  // namespace

TargetFile read_target_file(const std::filesystem::path& path) {
  if (path.extension() == ".cu" || path.extension() == ".ptx") {
    throw InputError("{} is a kernel; pass the .toml target file that describes it", path.string());
  }
  const TomlValue root = TomlValue::read(path, kMaxTargetFileMib);
  root.allow_keys({"spec", "contract", "dims", "tensors", "cuda"});
  const std::filesystem::path whole = weakly_canonical(absolute(path));
  return {whole, path.stem().string(), read_domain(root),
          read_cuda(root.at("cuda"), whole.parent_path())};
}

}  // namespace kerncheck
