// The [native] kind of target: a C function, called through libffi. Its library is loaded only in
// child processes, where a crash costs one case.

#include <dlfcn.h>
#include <ffi.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>

#include "core/util/error.hpp"
#include "targets/file/values.hpp"
#include "targets/kinds.hpp"
#include "targets/native/prototype.hpp"
#include "targets/process/sandbox.hpp"

namespace kerncheck::native {
namespace {

using Kind = ParameterType::Kind;

constexpr size_t kSlot = 8;
// Address space is plentiful, but not without end, and every tensor may take two such spans.
constexpr int64_t kMaxSpanBytes = int64_t{1} << 36;

// Only pages that are touched take memory, and an access far outside a tensor faults.
class HostMemory : public DeviceMemory {
 public:
  [[nodiscard]] uint64_t allocate(size_t bytes) const override {
    const size_t size = bytes + 2 * kFence;
    void* region =
        mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (region == MAP_FAILED ||
        mprotect(static_cast<char*>(region) + kFence, bytes, PROT_READ | PROT_WRITE) != 0) {
      throw Unsupported("cannot reserve {} bytes for a tensor; declare max_span on it", bytes);
    }
    const uint64_t address = std::bit_cast<uint64_t>(region) + kFence;
    sizes_[address] = size;
    return address;
  }
  void release(uint64_t address) const override {
    munmap(at(address - kFence), sizes_.extract(address).mapped());
  }
  void upload(uint64_t to, const std::vector<uint8_t>& bytes) const override {
    std::ranges::copy(bytes, at(to));
  }
  void download(std::vector<uint8_t>& bytes, uint64_t from) const override {
    std::copy_n(at(from), bytes.size(), bytes.begin());
  }

 private:
  static constexpr size_t kFence = size_t{1} << 24;

  static uint8_t* at(uint64_t address) { return std::bit_cast<uint8_t*>(address); }

  mutable std::map<uint64_t, size_t> sizes_;
};

// A 16-bit float travels in the low half of a float's register.
ffi_type* ffi_type_of(const ParameterType& type) {
  if (type.size == 0) return &ffi_type_void;
  if (type.kind == Kind::ieee || type.kind == Kind::bfloat)
    return type.size == 8 ? &ffi_type_double : &ffi_type_float;
  if (type.kind != Kind::signed_int) return &ffi_type_uint64;
  return std::array{&ffi_type_sint8, &ffi_type_sint16, &ffi_type_sint32,
                    &ffi_type_sint64}[std::countr_zero(type.size)];
}

Arguments arguments_of(const NativeSection& section, Domain passed, const Prototype& prototype) {
  std::erase_if(passed.tensors,
                [&](const TensorSpec& spec) { return spec.name == section.returns; });
  std::vector<size_t> offsets(prototype.parameters.size());
  for (size_t i = 0; i < offsets.size(); ++i) offsets[i] = kSlot * i;
  return {passed, section.function, section.args, section.where, prototype.parameters, offsets};
}

class NativeRunner : public GuardedRunner {
 public:
  NativeRunner(const NativeSection& section, const Domain& domain, const Prototype& prototype,
               const Arguments& arguments)
      : arguments_(arguments),
        function_(load_function(section)),
        types_(prototype.parameters.size()) {
    std::ranges::transform(prototype.parameters, types_.begin(), ffi_type_of);
    ffi_prep_cif(&interface_, FFI_DEFAULT_ABI, types_.size(), ffi_type_of(prototype.result),
                 types_.data());
    for (const TensorSpec& spec : domain.tensors) {
      if (spec.name == section.returns) returned_ = &spec;
    }
  }

 private:
  [[nodiscard]] const DeviceMemory& memory() const override { return memory_; }

  [[nodiscard]] ptx::Launch launch(const Case& test) const override {
    ptx::Launch launch{.parameters = std::vector<uint8_t>(kSlot * types_.size())};
    arguments_.fill(test, launch);
    return launch;
  }

  Outcome call(const ptx::Launch& /*launch*/, std::vector<uint8_t>& bytes) override {
    std::vector<void*> values(types_.size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = &bytes[kSlot * i];
    uint64_t result = 0;
    ffi_call(&interface_, FFI_FN(function_), &result, values.data());
    Outcome outcome;
    if (returned_)
      (outcome.outputs[returned_->name] = Tensor::zeros(returned_->dtype, {})).set_bits(0, result);
    return outcome;
  }

  const Arguments& arguments_;
  void* function_;
  std::vector<ffi_type*> types_;
  ffi_cif interface_{FFI_DEFAULT_ABI};
  const TensorSpec* returned_ = nullptr;
  HostMemory memory_;
};

class NativeTarget : public Target {
 public:
  NativeTarget(NativeSection section, TargetFile given)
      : Target(std::move(given)),
        section_(std::move(section)),
        prototype_(prototype_of(section_, file().domain)),
        arguments_(arguments_of(section_, file().domain, prototype_)),
        sandbox_(
            [this] {
              return std::make_unique<NativeRunner>(section_, file().domain, prototype_,
                                                    arguments_);
            },
            Sandbox::Death::is_the_kernels, file().limits) {}

  [[nodiscard]] DeviceInfo device() const override {
    using namespace kinds;
    return {"cpu",
            "native code, in a process of its own",
            {kWrongValue, "out-of-bounds stores", kWriteToInput, kUnwrittenOutput, kHang, kCrash},
            {"races", "out-of-bounds loads whose value is dropped", kUninitializedRead,
             "source lines"}};
  }

  [[nodiscard]] TargetTraits traits() const override { return {.can_allocate = true}; }

  [[nodiscard]] std::optional<std::string> refuse(const Case& test) const override {
    for (const auto& [name, slice] : test.tensors) {
      if (slice.view().span() > kMaxSpanBytes / info(slice.tensor.dtype).bytes())
        return name + " spans more than 64 GiB";
    }
    return arguments_.refuse(test);
  }

  Outcome run(const Case& test, int patience) override { return sandbox_.run(test, patience); }
  void restart() override { sandbox_.restart(); }

 private:
  NativeSection section_;
  Prototype prototype_;
  Arguments arguments_;
  Sandbox sandbox_;
};

class NativeCode : public CodeSection {
 public:
  explicit NativeCode(NativeSection section) : section_(std::move(section)) {}

  [[nodiscard]] std::unique_ptr<Target> open(
      TargetFile file, DeviceChoice device,
      const std::shared_ptr<python::Interpreter>& /*interpreter*/) const override {
    if (device == DeviceChoice::gpu || device == DeviceChoice::virtual_gpu)
      throw InputError("a [native] function gets host memory, so --device {} does not apply",
                       device == DeviceChoice::gpu ? "gpu" : "virtual");
    return std::make_unique<NativeTarget>(section_, std::move(file));
  }

  [[nodiscard]] std::filesystem::path source_file() const override { return section_.library; }

 private:
  NativeSection section_;
};

}  // namespace

void* load_function(const NativeSection& section) {
  void* library = dlopen(section.library.c_str(), RTLD_NOW);
  void* function = library ? dlsym(library, section.function.c_str()) : nullptr;
  if (function) return function;
  throw InputError("{}: {}{}", section.where, dlerror(),
                   library ? "; a C++ function needs extern \"C\"" : "");
}

}  // namespace kerncheck::native

namespace kerncheck {

std::shared_ptr<const CodeSection> read_native_section(const TomlValue& value,
                                                       const std::filesystem::path& folder) {
  value.allow_keys({"library", "function", "signature", "args", "returns"});
  const TomlValue& library = value.at("library");
  native::NativeSection section{library.text(), value.at("function").text()};
  // A bare name that is not beside the file is left to the system's loader.
  if (section.library.find('/') != std::string::npos || exists(folder / section.library)) {
    section.library = existing_file(library, folder / section.library);
  }
  if (const TomlValue* signature = value.find("signature")) section.signature = signature->text();
  if (const TomlValue* returns = value.find("returns")) section.returns = returns->text();
  section.args = read_settings(value.at("args"));
  section.where = value.where();
  return std::make_shared<native::NativeCode>(std::move(section));
}

}  // namespace kerncheck
