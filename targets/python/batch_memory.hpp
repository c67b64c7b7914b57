#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace kerncheck::python {

/// Memory that the worker shares, through which many small requests and their replies pass at the
/// cost of one message. python/kerncheck/batches.py is the other end.
///
/// The first half holds the requests and the second the replies. Each is a list of messages that
/// follow four bytes with their length, and ends at a length of zero. A reply's length is written
/// last, so those before a crash can still be read.
class BatchMemory {
 public:
  /// Maps the file that the worker has named. Throws InputError if it cannot.
  explicit BatchMemory(const std::string& path);

  /// Writes as many of the requests as fit, and clears the replies.
  void put(const std::vector<std::string>& requests);
  [[nodiscard]] std::vector<std::string> replies() const;

 private:
  static constexpr size_t kHalf = 1 << 20;

  std::shared_ptr<char> bytes_;
};

}  // namespace kerncheck::python
