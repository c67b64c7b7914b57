#include "targets/file/target_file.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "core/spec/spec.hpp"
#include "core/util/text.hpp"
#include "targets/file/generated_file.hpp"
#include "targets/file/values.hpp"
#include "targets/kinds.hpp"

namespace kerncheck {
namespace {

using Kind = TomlValue::Kind;

constexpr size_t kMaxEntries = 64;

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
    dim.low = dim.high = read_formula(value);
    return dim;
  }
  dim.low = read_formula(pair_of(*range)[0]);
  dim.high = read_formula(pair_of(*range)[1]);
  return dim;
}

void read_layout(const TomlValue& value, TensorSpec& spec) {
  const TomlValue* strides = value.find("strides");
  if (strides && strides->kind == TomlValue::Kind::list) {
    if (spec.shape_is_open || strides->children.size() != spec.shape.size())
      strides->fail("expected one stride for each size in shape");
    spec.strides = StrideKind::fixed;
    for (const TomlValue& stride : strides->children)
      spec.fixed_strides.push_back(read_formula(stride));
  } else if (strides) {
    const size_t kind = read_choice(*strides, {"contiguous", "rows", "any", "expanded"});
    spec.may_expand = strides->text() == "expanded";
    spec.strides = spec.may_expand ? StrideKind::any : static_cast<StrideKind>(kind);
  }
  if (const TomlValue* align = value.find("align")) {
    spec.align = align->positive();
    if (!std::has_single_bit(static_cast<uint64_t>(spec.align)) || spec.align > 4096) {
      align->fail("expected a power of two, in bytes, up to 4096");
    }
  }
  if (const TomlValue* step = value.find("stride_multiple_of")) {
    spec.stride_multiple_of = step->positive();
    if (spec.strides == StrideKind::contiguous || spec.strides == StrideKind::fixed)
      step->fail(R"(it needs strides = "rows" or "any")");
    if (spec.stride_multiple_of > 1 << 20) step->fail("expected at most 2^20");
  }
  if (const TomlValue* span = value.find("max_span")) spec.max_span = span->positive();
}

void read_contents(const TomlValue& value, TensorSpec& spec) {
  if (const TomlValue* range = value.find("range")) {
    const auto& ends = pair_of(*range);
    if (ends[0].kind == Kind::text || ends[1].kind == Kind::text) {
      spec.range_formulas = {read_formula(ends[0]), read_formula(ends[1])};
    } else {
      spec.range = {ends[0].real(), ends[1].real()};
      if (!(spec.range->first <= spec.range->second))
        range->fail("the lowest value must come first");
    }
  }
  if (const TomlValue* also = value.find("also")) {
    const DTypeInfo& type = info(spec.dtype);
    for (const TomlValue& item : also->list()) {
      spec.also.push_back(type.decode(type.encode(item.real())));
      if (!type.format && spec.also.back() != item.real())
        item.fail(fmt::format("{} does not hold it", type.name));
    }
  }
  if (const TomlValue* init = value.find("init")) spec.init = init->real();
  for (const auto& [key, flag] : {std::pair("finite", &spec.finite),
                                  {"scratch", &spec.scratch},
                                  {"sorted", &spec.sorted},
                                  {"unique", &spec.unique}}) {
    if (const TomlValue* given = value.find(key)) *flag = given->flag();
  }
  if (spec.unique && info(spec.dtype).format) value.fail("unique is for integers");
}

SliceStartSpec read_slice_starts(const TomlValue& value) {
  value.allow_keys({"multiple_of", "edges", "visits"});
  SliceStartSpec rules;
  if (const TomlValue* steps = value.find("multiple_of")) {
    if (steps->kind != Kind::list) rules.multiple_of.push_back(read_formula(*steps));
    for (const TomlValue& step : steps->children) rules.multiple_of.push_back(read_formula(step));
  }
  if (const TomlValue* edges = value.find("edges"))
    rules.edges = static_cast<Edges>(read_choice(*edges, {"inside", "end", "both"}));
  if (const TomlValue* visits = value.find("visits"))
    rules.visits = static_cast<Visits>(read_choice(*visits, {"any", "runs", "once"}));
  return rules;
}

TensorSpec read_tensor(const TomlValue& value) {
  value.allow_keys({"dtype", "shape", "strides", "align", "stride_multiple_of", "max_span", "range",
                    "finite", "init", "scratch", "sorted", "unique", "packed", "also", "slices",
                    "valid", "from"});
  TensorSpec spec{value.key, value.where()};
  const TomlValue& dtype = value.at("dtype");
  spec.dtype = in_context(dtype.where() + ": " + dtype.name,
                          [&, name = dtype.text()] { return parse_dtype(name); });
  spec.shape_is_open = !value.find("shape");
  if (!spec.shape_is_open) {
    for (const TomlValue& extent : value.at("shape").list())
      spec.shape.push_back(read_formula(extent));
  }
  if (spec.shape.size() > kMaxRank) value.fail(fmt::format("the rank may be at most {}", kMaxRank));
  if (const TomlValue* packed = value.find("packed")) {
    spec.packed = packed->flag();
    if (info(spec.dtype).bits != 4) packed->fail("only a 4-bit dtype can be packed");
  }
  if (const TomlValue* slices = value.find("slices")) spec.slices = read_slice_starts(*slices);
  read_layout(value, spec);

  read_contents(value, spec);
  return spec;
}

// Reads `from` and `valid`, which are specs over the other tensors.
void read_computed(const TomlValue& tensors, SpecScope scope, Domain& domain) {
  scope.tensors.insert(TensorSpec::kComputed);
  for (TensorSpec& spec : domain.tensors) {
    for (const auto& [key, graph] : {std::pair("from", &spec.from), {"valid", &spec.valid}}) {
      const TomlValue* given = tensors.at(spec.name).find(key);
      if (!given) continue;
      if (given->text().find_first_of(";\n") != std::string::npos)
        given->fail("expected one expression");
      scope.file = given->file;
      scope.first_line = given->first_text_line;
      *graph = std::make_shared<const Graph>(
          parse_spec(fmt::format("{} = {}", TensorSpec::kComputed, given->text()), scope));
      for (TensorSpec& other : domain.tensors) {
        if (!(*graph)->reads(other.name)) continue;
        other.is_source = true;
        if (graph == &spec.from && &other >= &spec && tensors.at(other.name).find("from"))
          given->fail(
              fmt::format("it reads {}, which must then be declared before it", other.name));
      }
    }
  }
}

Domain read_domain(const TomlValue& root) {
  Domain domain;
  const TomlValue* spec = root.find("reference") ? root.find("spec") : &root.at("spec");
  SpecScope scope;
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
  read_computed(root.at("tensors"), scope, domain);
  if (spec) {
    scope.file = spec->file;
    scope.first_line = spec->first_text_line;
    const Graph& graph = domain.graph = parse_spec(spec->text(), scope);
    assign_outputs(
        domain, [&](const std::string& name) { return graph.outputs.contains(name); },
        [&](const std::string& name) { return graph.reads(name); });
  }
  if (const TomlValue* contract = root.find("contract")) {
    domain.contract = contract->text();
    domain.contract_where = contract->where();
  }
  return domain;
}

std::shared_ptr<const CodeSection> read_code(const TomlValue& root,
                                             const std::filesystem::path& folder) {
  const TargetKind* found = nullptr;
  for (const TargetKind& kind : target_kinds()) {
    const TomlValue* section = root.find(kind.section);
    if (section && found)
      section->fail(
          fmt::format("the file already has [{}], and describes one kernel", found->section));
    if (section) found = &kind;
  }
  return found ? found->read(root.at(found->section), folder) : nullptr;
}

TargetFile convert(const TomlValue& root, const std::filesystem::path& path) {
  std::vector<std::string_view> keys{"spec", "reference", "contract", "dims", "tensors"};
  for (const TargetKind& kind : target_kinds()) keys.push_back(kind.section);
  root.allow_keys(keys);
  TargetFile file{weakly_canonical(absolute(path)), path.stem().string(), read_domain(root)};
  const std::filesystem::path folder = file.path.parent_path();
  file.code = read_code(root, folder);
  file.domain.has_schedule = file.code && file.code->has_schedule();
  if (const TomlValue* reference = root.find("reference")) {
    file.reference = read_python(*reference, folder);
    // Beside a spec, there is nothing else to do with it.
    file.reference->audit |= root.find("spec") != nullptr;
  }
  return file;
}

}  // namespace

void assign_outputs(Domain& domain, const std::function<bool(const std::string&)>& is_output,
                    const std::function<bool(const std::string&)>& is_read) {
  for (TensorSpec& tensor : domain.tensors) {
    tensor.assigned = is_output(tensor.name);
    tensor.read = tensor.init || is_read(tensor.name) || !(tensor.assigned || tensor.scratch);
    if (tensor.assigned && tensor.scratch) {
      throw InputError("{}: the spec assigns {}, so it cannot be scratch", tensor.where,
                       tensor.name);
    }
    if (!tensor.read && (tensor.range || tensor.range_formulas || tensor.finite || tensor.sorted ||
                         tensor.unique)) {
      throw InputError(
          "{}: range and finite describe inputs, as do sorted and unique, and {} is not one",
          tensor.where, tensor.name);
    }
    if (!tensor.read && (tensor.from || tensor.valid || tensor.is_source))
      throw InputError("{}: from and valid describe inputs and read only inputs, and {} is not one",
                       tensor.where, tensor.name);
    if (tensor.may_expand && (tensor.from || tensor.valid))
      throw InputError(
          R"({}: {} has from or valid, so its elements cannot share memory; use strides = "any")",
          tensor.where, tensor.name);
    if (tensor.may_expand && (tensor.assigned || tensor.scratch || tensor.unique)) {
      throw InputError(R"({}: {} {}, so its elements cannot share memory; use strides = "any")",
                       tensor.where, tensor.name, tensor.unique ? "is unique" : "is written");
    }
    if (tensor.shape_is_open &&
        (tensor.read || !tensor.assigned || tensor.strides != StrideKind::contiguous)) {
      throw InputError(
          "{}: tensors.{}: the key 'shape' is missing; only a contiguous output may leave it out",
          tensor.where, tensor.name);
    }
  }
}

TomlValue read_target_toml(const std::filesystem::path& path) {
  if (path.extension() == ".cu" || path.extension() == ".ptx" || path.extension() == ".py") {
    throw InputError("{} is a kernel; pass the .toml target file that describes it", path.string());
  }
  if (path.extension() == ".onnx")
    throw InputError("{0} is a model; to check it, use kerncheck tags {0}", path.string());
  TomlValue root = TomlValue::read(path, kMaxTargetFileMib);
  follow_generated_target(root, path);
  return root;
}

TargetFile read_target_file(const std::filesystem::path& path) {
  return convert(read_target_toml(path), path);
}

TargetFile parse_target_file(const std::string& text, const std::filesystem::path& path) {
  return convert(TomlValue::parse(text, path), path);
}

}  // namespace kerncheck
