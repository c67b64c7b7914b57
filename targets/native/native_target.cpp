#include "targets/native/native_target.hpp"

#include <dlfcn.h>
#include <ffi.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>

#include "core/error.hpp"
#include "targets/native/prototype.hpp"
#include "targets/sandbox.hpp"

namespace kerncheck::native {
namespace {

using Kind = ParameterType::Kind;

constexpr size_t kSlot = 8;
// Address space is plentiful, but not without end, and every tensor may take two such spans.
constexpr int64_t kMaxSpanBytes = int64_t{1} << 36;

// Only pages that are touched take memory, and an access far outside a tensor faults.
class HostMemory : public Memory {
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

Arguments arguments_of(const TargetFile& file, const Prototype& prototype) {
  const NativeSection& section = *file.native;
  Domain passed = file.domain;
  std::erase_if(passed.tensors,
                [&](const TensorSpec& spec) { return spec.name == section.returns; });
  std::vector<size_t> offsets(prototype.parameters.size());
  for (size_t i = 0; i < offsets.size(); ++i) offsets[i] = kSlot * i;
  return {passed, section.function, section.args, section.where, prototype.parameters, offsets};
}

class NativeRunner : public Runner {
 public:
  NativeRunner(const TargetFile& file, const Prototype& prototype, const Arguments& arguments)
      : arguments_(arguments),
        function_(load_function(*file.native)),
        types_(prototype.parameters.size()) {
    std::ranges::transform(prototype.parameters, types_.begin(), ffi_type_of);
    ffi_prep_cif(&interface_, FFI_DEFAULT_ABI, types_.size(), ffi_type_of(prototype.result),
                 types_.data());
    for (const TensorSpec& spec : file.domain.tensors) {
      if (spec.name == file.native->returns) returned_ = &spec;
    }
  }

 private:
  [[nodiscard]] const Memory& memory() const override { return memory_; }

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
  explicit NativeTarget(TargetFile given)
      : Target(std::move(given)),
        prototype_(prototype_of(*file().native, file().domain)),
        arguments_(arguments_of(file(), prototype_)),
        sandbox_([this] { return std::make_unique<NativeRunner>(file(), prototype_, arguments_); },
                 Sandbox::Death::is_the_kernels, file().limits) {}

  [[nodiscard]] DeviceInfo device() const override {
    using namespace kinds;
    return {"cpu",
            "native code, in a process of its own",
            {kWrongValue, "out-of-bounds stores", kWriteToInput, kUnwrittenOutput, kHang, kCrash},
            {"races", "out-of-bounds loads whose value is dropped", kUninitializedRead,
             "source lines"}};
  }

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
  Prototype prototype_;
  Arguments arguments_;
  Sandbox sandbox_;
};

}  // namespace

std::unique_ptr<Target> open(TargetFile file, DeviceChoice device) {
  if (device == DeviceChoice::gpu)
    throw InputError("a [native] function gets host memory, so --device gpu does not apply");
  return std::make_unique<NativeTarget>(std::move(file));
}

void* load_function(const NativeSection& section) {
  void* library = dlopen(section.library.c_str(), RTLD_NOW);
  void* function = library ? dlsym(library, section.function.c_str()) : nullptr;
  if (function) return function;
  throw InputError("{}: {}{}", section.where, dlerror(),
                   library ? "; a C++ function needs extern \"C\"" : "");
}

}  // namespace kerncheck::native
