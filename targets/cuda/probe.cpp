#include "targets/cuda/probe.hpp"

#include <algorithm>
#include <cstring>

#include "core/util/error.hpp"
#include "core/util/text.hpp"
#include "ptx/exec/executor.hpp"

namespace kerncheck::cuda {
namespace {

// A type's code is its Kind, size, alignment, and the Kind and size of what it points to. Every
// name has a prefix, since a flag such as -DN=16 defines a macro even before this text.
constexpr std::string_view kTraits = R"(#include <type_traits>
struct __half;
struct __nv_bfloat16;
namespace kerncheck_probe {
using kc_code = unsigned long long;
template <class... kc_T> struct kc_list {};
template <class... kc_T> kc_list<kc_T...> kc_parameters(void (*)(kc_T...));
template <class kc_T> struct kc_scalar {
  static constexpr kc_code kc_kind = std::is_same<kc_T, bool>::value ? 3 : std::is_floating_point<kc_T>::value ? 4
      : std::is_signed<kc_T>::value ? 1 : std::is_unsigned<kc_T>::value ? 2 : std::is_enum<kc_T>::value ? 1 : 0;
  static constexpr kc_code kc_size = sizeof(typename std::conditional<kc_kind != 0, kc_T, char>::type);
};
template <> struct kc_scalar<__half> { static constexpr kc_code kc_kind = 4, kc_size = 2; };
template <> struct kc_scalar<__nv_bfloat16> { static constexpr kc_code kc_kind = 5, kc_size = 2; };
template <class kc_T> struct kc_about {
  static constexpr kc_code kc_value = kc_scalar<kc_T>::kc_kind | sizeof(kc_T) << 8 | alignof(kc_T) << 24;
};
template <class kc_T> struct kc_about<kc_T*> {
  using kc_to = kc_scalar<typename std::remove_cv<kc_T>::type>;
  static constexpr kc_code kc_value = 6 | 8 << 8 | 8 << 24 | kc_to::kc_kind << 40 | kc_to::kc_size << 48;
};
template <class kc_T> struct kc_about<kc_T* __restrict__> : kc_about<kc_T*> {};
template <int kc_N> struct kc_codes { kc_code kc_values[kc_N + 1]; };
template <class... kc_T> __host__ __device__ constexpr kc_codes<sizeof...(kc_T)> kc_describe(kc_list<kc_T...>) {
  return {{kc_about<typename std::remove_cv<kc_T>::type>::kc_value..., 0}};
}
template <int kc_I, class kc_L> struct kc_nth;
template <class kc_T, class... kc_U> struct kc_nth<0, kc_list<kc_T, kc_U...>> { using kc_type = kc_T; };
template <int kc_I, class kc_T, class... kc_U> struct kc_nth<kc_I, kc_list<kc_T, kc_U...>> : kc_nth<kc_I - 1, kc_list<kc_U...>> {};
}
)";

// A spy converts to any one field, and writes down that field's type. It gives a value of zero
// bits, or if it is the marked one, a value whose first byte is 1. Where that byte lands is the
// field's offset.
constexpr std::string_view kSpy = R"(namespace kerncheck_probe {
struct kc_spy {
  kc_code* kc_into;
  bool kc_is_marked;
  template <class kc_T, class = std::enable_if_t<!std::is_aggregate_v<kc_T> || std::is_empty_v<kc_T>>>
  __device__ operator kc_T() const {
    *kc_into = kc_about<kc_T>::kc_value;
    alignas(kc_T) unsigned char kc_bytes[sizeof(kc_T)] = {kc_is_marked};
    return *reinterpret_cast<kc_T*>(kc_bytes);
  }
};
}
)";

bool is_list(const SyntaxNode& value) { return value.kind == SyntaxNode::Kind::list; }

// "{}" in `pattern` becomes each number below `count` in turn.
std::string numbered(size_t count, const char* pattern) {
  std::vector<std::string> items(count);
  for (size_t i = 0; i < count; ++i) items[i] = replace_all(pattern, "{}", std::to_string(i));
  return join(items);
}

size_t count_leaves(const SyntaxNode& value) {
  size_t count = 0;
  for (const SyntaxNode& child : value.children)
    count += is_list(child) && !child.children.empty() ? count_leaves(child) : 1;
  return count;
}

std::string describe_list(const std::string& name) {
  return fmt::format(
      "extern \"C\" {{ __device__ auto kerncheck_{0} = "
      "kerncheck_probe::kc_describe(kerncheck_probe::kc_{0}{{}}); }}\n",
      name);
}

std::string struct_probes(const std::string& owner, const std::vector<SyntaxNode>& args,
                          StructProbe how) {
  std::string text;
  for (size_t i = 0; i < args.size(); ++i) {
    if (!is_list(args[i])) continue;
    const std::string name = fmt::format("{}_{}", owner, i);
    const size_t count =
        how == StructProbe::braces ? count_leaves(args[i]) : args[i].children.size();
    text += fmt::format(
        "namespace kerncheck_probe {{ using kc_struct_{} = kc_nth<{}, kc_{}>::kc_type;\n", name, i,
        owner);
    if (count == 0) {
      text += fmt::format(
          "static_assert(std::is_empty<kc_struct_{}>::value, \"it has fields\"); }}\n", name);
    } else if (how == StructProbe::braces) {
      text += fmt::format(
          "template <class kc_T, class = void> struct kc_more_{0} : std::false_type {{}};\n"
          "template <class kc_T>\n"
          "struct kc_more_{0}<kc_T, std::void_t<decltype(kc_T{{{1}}})>> : std::true_type {{}};\n"
          "static_assert(std::is_aggregate_v<kc_struct_{0}> && "
          "!kc_more_{0}<kc_struct_{0}>::value);\n"
          "extern \"C\" __global__ void kerncheck_{0}(kc_code* kc_seen, void* kc_out, int "
          "kc_marked) {{\n"
          "new (kc_out) kc_struct_{0}{{{2}}}; }} }}\n",
          name, numbered(count + 1, "kc_spy()"),
          numbered(count, "kc_spy{kc_seen + {}, kc_marked == {}}"));
    } else {
      text += fmt::format(
          "__host__ __device__ inline auto kc_split_{0}(kc_struct_{0}& kc_whole) {{\n"
          "auto& [{1}] = kc_whole; return kc_list<{2}>{{}}; }}\n"
          "using kc_{0} = decltype(kc_split_{0}(std::declval<kc_struct_{0}&>())); }}\n",
          name, numbered(count, "kc_f{}"), numbered(count, "decltype(kc_f{})"));
      text += describe_list(name) + struct_probes(name, args[i].children, how);
    }
  }
  return text;
}

const ptx::Variable& variable_named(const ptx::Module& module, std::string_view name) {
  const auto found = std::ranges::find(module.variables, name, &ptx::Variable::name);
  if (found == module.variables.end()) throw Unsupported("nvcc left {} out of the PTX", name);
  return *found;
}

ParameterType type_of_code(uint64_t code) {
  using Kind = ParameterType::Kind;
  return {static_cast<Kind>(code & 0xff), code >> 8 & 0xffff, code >> 24 & 0xffff,
          static_cast<Kind>(code >> 40 & 0xff), code >> 48};
}

// Runs a struct's probe kernel on the executor, to learn the type and the offset of one field.
class SpiedStruct {
 public:
  SpiedStruct(const ptx::Module& module, const std::string& name, size_t size, size_t fields)
      : kernel_(ptx::decode_kernel(module, module.functions.at("kerncheck_" + name))),
        size_(size),
        fields_(fields) {}

  // The fields for a list of values. A nested list stands for a run of the same struct's fields.
  std::vector<ParameterType> fields_for(const SyntaxNode& list) {
    std::vector<ParameterType> fields;
    for (const SyntaxNode& value : list.children) {
      const bool nests = is_list(value) && !value.children.empty();
      fields.push_back(nests ? ParameterType{.fields = fields_for(value)} : field(next_++));
    }
    return fields;
  }

 private:
  static constexpr uint64_t kMaxSteps = 1'000'000;

  [[nodiscard]] ParameterType field(uint64_t number) const {
    ptx::Device device;
    const std::array arguments{device.allocate(8 * fields_, "types", ptx::Device::Contents::zeros),
                               device.allocate(size_, "struct", ptx::Device::Contents::zeros),
                               number};
    ptx::Launch launch{.parameters = std::vector<uint8_t>(sizeof arguments)};
    std::memcpy(launch.parameters.data(), arguments.data(), sizeof arguments);
    ptx::Executor(kernel_).run(device, launch, {}, kMaxSteps);
    uint64_t code = 0;
    std::memcpy(&code, device.find(arguments[0])->bytes.data() + 8 * number, sizeof code);
    ParameterType type = type_of_code(code);
    const ptx::TrackedBytes& bytes = device.find(arguments[1])->bytes;
    while (type.offset < size_ &&
           (bytes.data()[type.offset] != 1 || bytes.undefined_bits(type.offset) != 0))
      ++type.offset;
    return type;
  }

  ptx::DecodedKernel kernel_;
  size_t size_, fields_;
  uint64_t next_ = 0;
};

// Gives each field the offset that it has in a plain struct. Returns whether that fills the whole.
bool lay_out(ParameterType& whole) {
  size_t end = 0;
  for (ParameterType& field : whole.fields) {
    field.offset = (end + field.align - 1) / field.align * field.align;
    end = field.offset + field.size;
  }
  return (end + whole.align - 1) / whole.align * whole.align == whole.size;
}

std::vector<ParameterType> read_types(const ptx::Module& module, const std::string& owner,
                                      const std::vector<SyntaxNode>& args, StructProbe how) {
  const ptx::Variable& table = variable_named(module, "kerncheck_" + owner);
  std::vector<uint64_t> codes(table.bytes() / 8);
  for (size_t i = 0; i < table.initial.size(); ++i) {
    const size_t bit = i * table.type.value_or(ptx::kB64).bits;
    codes.at(bit / 64) |= table.initial[i].integer << (bit % 64);
  }
  std::vector<ParameterType> types;
  for (size_t i = 0; i + 1 < codes.size(); ++i) {
    ParameterType& type = types.emplace_back(type_of_code(codes[i]));
    if (i >= args.size() || !is_list(args[i]) || args[i].children.empty()) continue;
    const std::string name = fmt::format("{}_{}", owner, i);
    if (how == StructProbe::braces) {
      type.fields = SpiedStruct(module, name, type.size, count_leaves(args[i])).fields_for(args[i]);
      continue;
    }
    type.fields = read_types(module, name, args[i].children, how);
    if (!lay_out(type)) type.fields.clear();
  }
  return types;
}

}  // namespace

std::string write_probe(const std::string& include_line, const std::string& address,
                        const std::vector<SyntaxNode>& args, StructProbe how) {
  return fmt::format(
      "{0}{1}{2}#line 1 \"{3}\"\n"
      "using kerncheck_parameters = decltype(kerncheck_probe::kc_parameters({4}));\n"
      "extern \"C\" {{ __device__ void* {5} = (void*){4}; }}\n"
      "namespace kerncheck_probe {{ using kc_types = kerncheck_parameters; }}\n{6}"
      "#line 1 \"{7}\"\n{8}",
      kTraits, how == StructProbe::braces ? kSpy : "", include_line, kKernelLabel, address,
      kEntryVariable, describe_list("types"), kArgsLabel, struct_probes("types", args, how));
}

std::string read_entry(const ptx::Module& module) {
  const auto& address = variable_named(module, kEntryVariable).initial;
  return address.empty() ? "" : address[0].text;
}

std::vector<ParameterType> read_parameters(const ptx::Module& module,
                                           const std::vector<SyntaxNode>& args, StructProbe how) {
  return read_types(module, "types", args, how);
}

}  // namespace kerncheck::cuda
