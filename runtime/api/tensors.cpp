// What python/kerncheck_guest needs in order to run PyTorch's own ops on the CPU, on the bytes of
// CUDA tensors. A tensor is passed as 64-bit numbers: its address, the bytes of an element, its
// rank, its sizes and its strides.

#include "ptx/device/periodic_storage.hpp"
#include "runtime/api/shared.hpp"
#include "runtime/gpu/strided.hpp"

namespace kerncheck::runtime {
namespace {

enum TensorUse : uint8_t { kReads, kUpdates, kOverwrites };

// Of one element.
enum Definedness : uint8_t { kDefined, kUnwritten, kComputedFromUndefined };

// The cause of the latest element that was found to be computed from undefined ones.
thread_local ptx::Origin latest_origin;

struct PlacedTensor {
  Strided elements;
  ptx::Allocation* allocation;
  uint64_t offset;

  PlacedTensor(Gpu& gpu, const int64_t* numbers, const Doer& doer)
      : elements{static_cast<uint64_t>(numbers[0]),
                 numbers[1],
                 {numbers + 3, numbers + 3 + numbers[2]},
                 {numbers + 3 + numbers[2], numbers + 3 + 2 * numbers[2]}},
        allocation(gpu.memory.locate(elements.address, elements.span(), doer)),
        offset(elements.address - result(allocation).address) {}

  [[nodiscard]] ptx::ByteRanges bytes() const { return elements.bytes(offset); }

  void define() const {
    const ptx::ByteRanges ranges = bytes();
    if (ranges == ptx::ByteRanges{{0, allocation->bytes.size()}})
      return allocation->bytes.define_all();
    for (const auto& [first, end] : ranges) allocation->bytes.define(first, end - first);
  }
};

const Doer& any_op() {
  static const Doer doer{kCommandTarget, "an op of PyTorch's"};
  return doer;
}

}  // namespace

extern "C" {

/// Counts as one access of the tensor on the stream. Returns where its first element is in the
/// host's memory, or null after an error.
uint8_t* kerncheck_open_tensor(const int64_t* numbers, int use, cudaStream_t stream, const char* op,
                               bool* has_undefined) {
  // With one stream there can be no race, and so no need of a stack.
  const DoerPtr doer = the_gpu().streams.has_made_streams()
                           ? host_call(op)
                           : std::make_shared<const Doer>(Doer{kCommandTarget, op});
  uint8_t* first = nullptr;
  runtime_call([&](Gpu& gpu) {
    if (gpu.streams.at(stream).capture)
      throw Unsupported("PyTorch's own ops cannot be captured in a CUDA graph here, and {} was",
                        op);
    const PlacedTensor tensor(gpu, numbers, *doer);
    const Strided& elements = tensor.elements;
    gpu.memory.require_whole(
        *tensor.allocation,
        std::max<uint64_t>(elements.span(), element_count(elements.sizes) * elements.element_bytes),
        op);
    tensor.allocation->bytes.materialize(tensor.offset, elements.span());
    const ptx::ByteRanges ranges = tensor.bytes();
    gpu.streams.enqueue(stream, [&](Stream& own) {
      gpu.memory.touch(*tensor.allocation, ranges, use != kReads, own, doer);
    });
    if (use == kOverwrites) tensor.define();
    *has_undefined = !std::ranges::all_of(ranges, [&](const auto& range) {
      return tensor.allocation->bytes.is_defined(range.first, range.second - range.first);
    });
    first = tensor.allocation->bytes.data() + tensor.offset;
  });
  return first;
}

/// Gives the Definedness of each element, in row-major order.
void kerncheck_read_definedness(const int64_t* numbers, uint8_t* states) {
  status_of([&](Gpu& gpu) {
    const PlacedTensor tensor(gpu, numbers, any_op());
    const ptx::TrackedBytes& bytes = tensor.allocation->bytes;
    tensor.elements.for_each(tensor.offset, [&](uint64_t first) {
      uint8_t& state = *states++ = kDefined;
      for (uint64_t at = first;
           at < first + tensor.elements.element_bytes && state != kComputedFromUndefined; ++at) {
        if (bytes.undefined_bits(at) == 0) continue;
        const std::optional<ptx::Origin> origin = bytes.origin(at);
        state = origin && !origin->is_harmless() ? kComputedFromUndefined : kUnwritten;
        if (origin && state == kComputedFromUndefined) latest_origin = *origin;
      }
    });
  });
}

void kerncheck_write_definedness(const int64_t* numbers, const uint8_t* states) {
  status_of([&](Gpu& gpu) {
    const PlacedTensor tensor(gpu, numbers, any_op());
    ptx::TrackedBytes& bytes = tensor.allocation->bytes;
    tensor.define();
    tensor.elements.for_each(tensor.offset, [&](uint64_t first) {
      const uint8_t state = *states++;
      if (state == kUnwritten) bytes.make_unwritten(first, tensor.elements.element_bytes);
      for (int64_t i = 0; state == kComputedFromUndefined && i < tensor.elements.element_bytes; ++i)
        bytes.set_undefined_bits(first + i, 0xff, latest_origin);
    });
  });
}

/// From now on kernels may access only these elements of their allocation, which findings call
/// `name`.
int kerncheck_set_view(const int64_t* numbers, const char* name) {
  return status_of([&](Gpu& gpu) {
    PlacedTensor tensor(gpu, numbers, any_op());
    Strided& elements = tensor.elements;
    for (size_t axis = 0; axis < elements.sizes.size(); ++axis) {
      if (elements.strides[axis] == 0)
        elements.sizes[axis] = std::min<int64_t>(elements.sizes[axis], 1),
        elements.strides[axis] = 1;
    }
    gpu.memory.device.set_view(elements.address, View(elements.sizes, elements.strides),
                               static_cast<int>(elements.element_bytes));
    tensor.allocation->region.name = name;
  });
}

/// Makes the tensor, which fills its allocation, hold these `period` elements over and over.
void kerncheck_repeat(const int64_t* numbers, const char* dtype, const uint8_t* values,
                      int64_t period) {
  status_of([&](Gpu& gpu) {
    const PlacedTensor placed(gpu, numbers, any_op());
    const Strided& elements = placed.elements;
    const Tensor tensor{parse_dtype(dtype),
                        elements.sizes,
                        {values, values + period * elements.element_bytes},
                        period};
    placed.allocation->bytes.adopt(std::make_unique<ptx::PeriodicStorage>(
        tensor, View(elements.sizes, elements.strides), placed.offset));
    placed.allocation->is_blank = false;
    ++gpu.memory.record_of(placed.allocation->address).version;
  });
}

/// After a giant case: gives at most `room` of the elements that its launches left in the tensor,
/// each with its distance in elements from the first. Returns how many there are.
int kerncheck_read_sample(const int64_t* numbers, int room, int64_t* offsets, uint8_t* values) {
  int count = 0;
  status_of([&](Gpu& gpu) {
    const PlacedTensor tensor(gpu, numbers, any_op());
    const auto width = static_cast<int>(tensor.elements.element_bytes);
    if (!gpu.launcher.sampler) return;
    for (const uint64_t at : gpu.launcher.sampler->results_in(*tensor.allocation, width)) {
      if (at - tensor.offset >= tensor.elements.span() || count == room) continue;
      offsets[count++] = static_cast<int64_t>(at - tensor.offset) / width;
      values = std::copy_n(tensor.allocation->bytes.data() + at, width, values);
    }
  });
  return count;
}

/// The source line of the latest store that a kernel made to the allocation. Returns its file, or
/// null.
const char* kerncheck_last_store(uint64_t address, int* line) {
  const char* file = nullptr;
  status_of(
      [&](Gpu& gpu) {
        const Site& site = result(gpu.memory.owner_of(address)).last_store;
        file = site.file.c_str();
        *line = site.line;
      },
      AfterFault::works);
  return file;
}

/// The host is about to see the tensor's values, or something that depends on them.
void kerncheck_reach_host(const int64_t* numbers) {
  const DoerPtr doer = host_call("");
  status_of([&](Gpu& gpu) {
    const PlacedTensor tensor(gpu, numbers, *doer);
    gpu.memory.reach_host(*tensor.allocation, tensor.bytes(), *doer);
  });
}

}  // extern "C"
}  // namespace kerncheck::runtime
