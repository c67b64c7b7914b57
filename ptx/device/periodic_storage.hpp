#pragma once

#include "core/tensor/tensor.hpp"
#include "core/tensor/view.hpp"
#include "ptx/device/storage.hpp"

namespace kerncheck::ptx {

/// The bytes of a tensor in a giant case, laid out as on a GPU. A page is filled from the tensor
/// when it is first used.
class PeriodicStorage final : public Storage {
 public:
  /// The tensor's first element is stored at the byte `first`.
  PeriodicStorage(Tensor tensor, View view, uint64_t first)
      : tensor_(std::move(tensor)), view_(std::move(view)), first_(first) {
    bytes_.reset(first + view_.span() * info(tensor_.dtype).bytes());
    filled_.reset(bytes_.size());
  }

  [[nodiscard]] uint64_t size() const override { return bytes_.size(); }
  uint8_t* data() override { return bytes_.data(); }
  [[nodiscard]] bool is_lazy() const override { return true; }

  void materialize(uint64_t offset, uint64_t count) override {
    for (uint64_t page = offset / kPage * kPage; page < offset + count; page += kPage) {
      if (filled_.insert(page)) fill(page);
    }
  }

 private:
  static constexpr uint64_t kPage = PageSet::kPageBytes;

  void fill(uint64_t page) {
    const int width = info(tensor_.dtype).bytes();
    View::Run run{};
    for (uint64_t at = std::max(page, first_); at < std::min(page + kPage, size()); at += width) {
      const auto offset = static_cast<int64_t>((at - first_) / width);
      if (offset >= run.offset + run.length) run = view_.run_at(offset).value_or(View::Run{});
      if (run.length == 0) continue;
      const uint64_t bits = tensor_.bits(run.position + offset - run.offset);
      std::memcpy(&bytes_[at], &bits, width);
    }
  }

  Tensor tensor_;
  View view_;
  uint64_t first_;
  ZeroedArray<uint8_t> bytes_;
  PageSet filled_;
};

}  // namespace kerncheck::ptx
