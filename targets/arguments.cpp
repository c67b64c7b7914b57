#include "targets/arguments.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/spec/formula.hpp"
#include "core/util/error.hpp"
#include "core/util/text.hpp"

namespace kerncheck {
namespace {

using Use = ptx::Buffer::Role;

const DTypeInfo* dtype_of(ParameterType::Kind kind, size_t size) {
  if (kind == ParameterType::Kind::bfloat) return &info(DType::bf16);
  if (kind == ParameterType::Kind::boolean) return &info(DType::boolean);
  if (kind == ParameterType::Kind::other || kind == ParameterType::Kind::pointer) return nullptr;
  const auto types = all_dtypes();
  const auto found = std::ranges::find_if(types, [&](const DTypeInfo& type) {
    return static_cast<size_t>(type.bits) == 8 * size &&
           (type.format != nullptr) == (kind == ParameterType::Kind::ieee) &&
           type.is_signed == (kind != ParameterType::Kind::unsigned_int);
  });
  return found == types.end() ? nullptr : &*found;
}

std::string spelling(const ParameterType& type) {
  if (type.kind == ParameterType::Kind::pointer) {
    const DTypeInfo* pointee = dtype_of(type.pointee, type.pointee_size);
    return pointee ? fmt::format("{}*", pointee->name) : "pointer";
  }
  if (type.kind == ParameterType::Kind::raw) return fmt::format("b{}", 8 * type.size);
  const DTypeInfo* dtype = dtype_of(type.kind, type.size);
  return dtype ? std::string(dtype->name) : "struct";
}

bool is_null(const SyntaxNode& value) {
  return value.integer == 0 ||
         (value.kind == SyntaxNode::Kind::name &&
          (value.text == "null" || value.text == "nullptr" || value.text == "NULL"));
}

bool is_scattered(const Domain& domain, const std::string& name) {
  const auto graph = domain.graph_for(domain.tracer ? domain.skeleton({}) : Case{});
  const auto output = graph->outputs.find(name);
  if (output == graph->outputs.end()) return false;
  return std::ranges::any_of(graph->behind(output->second), [&](size_t node) {
    return graph->nodes[node].op && graph->nodes[node].op->overwrites;
  });
}

}  // namespace

Arguments::Arguments(const Domain& domain, const std::string& function,
                     const std::vector<FormulaSetting>& args, const std::string& where,
                     const std::vector<ParameterType>& types, const std::vector<size_t>& offsets) {
  if (args.size() != types.size()) {
    throw InputError("{}: args has {} argument(s), but the kernel {} takes {}: ({})", where,
                     args.size(), function, types.size(), join(types, ", ", spelling));
  }
  if (offsets.size() != types.size())
    throw Unsupported("the PTX does not keep each of the kernel's parameters");
  for (size_t i = 0; i < types.size(); ++i) {
    const FormulaSetting& arg = args[i];
    add(domain, arg.value, fmt::format("{}: argument {} ({})", arg.where, i + 1, arg.text),
        types[i], offsets[i]);
  }
  for (const TensorSpec& spec : domain.tensors) {
    const auto passes = [&](const Scalar& scalar) {
      return scalar.is_tensor && scalar.formula.text == spec.name;
    };
    if (!spec.is_source && std::ranges::count(buffers_, spec.name, &ptx::Buffer::name) == 0 &&
        std::ranges::none_of(scalars_, passes)) {
      throw InputError("{}: the tensor {} is not in args, so the kernel cannot see it", where,
                       spec.name);
    }
  }
}

void Arguments::add(const Domain& domain, const SyntaxNode& value, const std::string& label,
                    const ParameterType& type, size_t offset) {
  if (value.kind == SyntaxNode::Kind::list) {
    if (type.kind != ParameterType::Kind::other || type.fields.size() != value.children.size())
      throw InputError("{}: a list needs a .cu source and a struct with the usual layout", label);
    for (size_t i = 0; i < type.fields.size(); ++i) {
      add(domain, value.children[i], fmt::format("{}, field {}", label, i + 1), type.fields[i],
          offset + type.fields[i].offset);
    }
    return;
  }
  const auto tensor = std::ranges::find(domain.tensors, value.text, &TensorSpec::name);
  if (value.kind == SyntaxNode::Kind::name && tensor != domain.tensors.end()) {
    add_tensor(*tensor, label, type, offset, is_scattered(domain, tensor->name));
  } else if (type.kind == ParameterType::Kind::pointer ||
             (type.kind == ParameterType::Kind::raw && is_null(value))) {
    if (is_null(value)) return;
    throw InputError("{}: the kernel takes {} there, so give \"null\" or one of the tensors {}",
                     label, spelling(type), join(domain.tensors, ", ", &TensorSpec::name));
  } else if (!dtype_of(type.kind, type.size)) {
    throw InputError("{}: the kernel takes a struct there, so give a list of its fields", label);
  } else {
    scalars_.push_back({value, label, type, offset, false});
  }
}

void Arguments::add_tensor(const TensorSpec& spec, const std::string& label,
                           const ParameterType& type, size_t offset, bool is_scattered) {
  const DTypeInfo& own = info(spec.dtype);
  if (own.bits == 4)
    throw Unsupported("{} is {}, which a kernel can take only packed", spec.name, own.name);
  const bool by_value = type.kind != ParameterType::Kind::pointer &&
                        (type.kind != ParameterType::Kind::raw || type.size != 8);
  const DTypeInfo* taken =
      by_value ? dtype_of(type.kind, type.size) : dtype_of(type.pointee, type.pointee_size);
  if (by_value && (!spec.shape.empty() || spec.assigned)) {
    throw InputError("{}: {} is a tensor, but the kernel takes {} there", label, spec.name,
                     spelling(type));
  }
  // Through a pointer to integers, bytes or vectors, a kernel may well mean something else. By
  // value, a float that C++ lacks comes in a struct of its own, such as __nv_fp8_e4m3.
  const bool is_wrapped = type.kind == ParameterType::Kind::other && own.format && own.bits <= 16;
  const bool takes_bits = (type.kind == ParameterType::Kind::raw || is_wrapped) &&
                          type.size == static_cast<size_t>(own.bytes());
  const bool strict = by_value ? !takes_bits && !type.converts : taken && taken->format;
  if (strict && taken != &own) {
    throw InputError("{}: {} is declared {}, but the kernel takes {}", label, spec.name, own.name,
                     spelling(type));
  }
  if (by_value) {
    scalars_.push_back({{SyntaxNode::Kind::name, spec.name}, label, type, offset, true});
    return;
  }
  const auto index = static_cast<size_t>(
      std::ranges::find(buffers_, spec.name, &ptx::Buffer::name) - buffers_.begin());
  const Use unassigned = spec.scratch ? Use::scratch : Use::input;
  if (index == buffers_.size())
    buffers_.push_back(
        {spec.name, spec.assigned ? Use::output : unassigned, nullptr, is_scattered});
  pointers_.push_back({offset, index});
}

std::optional<std::string> Arguments::refuse(const Case& test) const {
  for (const Scalar& scalar : scalars_) {
    if (scalar.is_tensor) continue;
    const DTypeInfo& type = *dtype_of(scalar.type.kind, scalar.type.size);
    const double value = in_context(scalar.label, [&] {
      return type.format ? evaluate_real(scalar.formula, test)
                         : static_cast<double>(evaluate_integer(scalar.formula, test));
    });
    if (std::isfinite(value) && (value < type.lowest() || value > type.highest())) {
      return fmt::format("{} is {}, which does not fit {}", scalar.label, value, type.name);
    }
  }
  return std::nullopt;
}

void Arguments::fill(const Case& test, ptx::Launch& launch) const {
  for (const Scalar& scalar : scalars_) {
    const DTypeInfo* type = dtype_of(scalar.type.kind, scalar.type.size);
    const FloatFormat* format = type ? type->format : nullptr;
    uint64_t bits = 0;
    if (scalar.is_tensor) {
      const Tensor& tensor = test.tensors.at(scalar.formula.text).tensor;
      bits = tensor.bits(0);
      if (scalar.type.converts)
        bits = format ? format->encode(tensor.value(0)) : static_cast<uint64_t>(tensor.integer(0));
    } else {
      bits = format ? format->encode(evaluate_real(scalar.formula, test))
                    : static_cast<uint64_t>(evaluate_integer(scalar.formula, test));
    }
    std::memcpy(&launch.parameters[scalar.offset], &bits, scalar.type.size);
  }
  launch.pointers = pointers_;
  launch.buffers = buffers_;
  for (ptx::Buffer& buffer : launch.buffers) buffer.slice = &test.tensors.at(buffer.name);
}

}  // namespace kerncheck
