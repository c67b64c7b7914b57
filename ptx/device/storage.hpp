#pragma once

#include <cstdint>

#include "ptx/device/zeroed_array.hpp"

namespace kerncheck::ptx {

/// Holds the values of an allocation's bytes. The executor reads and writes them through one flat
/// pointer, so that an access costs no virtual call. A storage that computes its contents says that
/// it is lazy, and is then told of each range before the range is used.
class Storage {
 public:
  /// The most bytes that one lane accesses.
  static constexpr uint64_t kMaxLaneBytes = 32;

  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  [[nodiscard]] virtual uint64_t size() const = 0;
  /// The first byte, which must not move.
  virtual uint8_t* data() = 0;

  [[nodiscard]] virtual bool is_lazy() const { return false; }
  /// Gives these bytes their first contents. It must leave alone any that it has filled before.
  virtual void materialize(uint64_t /*offset*/, uint64_t /*count*/) {}
};

/// Bytes that someone else owns, and keeps for as long as this storage is used.
class BorrowedStorage final : public Storage {
 public:
  explicit BorrowedStorage(std::span<uint8_t> bytes) : bytes_(bytes) {}

  [[nodiscard]] uint64_t size() const override { return bytes_.size(); }
  uint8_t* data() override { return bytes_.data(); }

 private:
  std::span<uint8_t> bytes_;
};

/// The usual storage, with a byte of host memory for each byte. All start as zero.
class DenseStorage : public Storage {
 public:
  virtual void reset(uint64_t size) { bytes_.reset(size); }

  [[nodiscard]] uint64_t size() const override { return bytes_.size(); }
  uint8_t* data() override { return bytes_.data(); }

 private:
  ZeroedArray<uint8_t> bytes_;
};

/// The bytes of a case's output, which are handed over to its tensor without a copy.
class OutputStorage final : public DenseStorage {
 public:
  void reset(uint64_t size) override { assign_zeros(bytes_, size); }
  [[nodiscard]] uint64_t size() const override { return bytes_.size(); }
  uint8_t* data() override { return bytes_.data(); }
  std::vector<uint8_t> take() { return std::move(bytes_); }

 private:
  std::vector<uint8_t> bytes_;
};

}  // namespace kerncheck::ptx
