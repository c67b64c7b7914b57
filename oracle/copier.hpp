#pragma once

#include <vector>

#include "oracle/problem.hpp"

namespace kerncheck::oracle {

/// Follows an element back through data movement, to the input elements that it may be.
class Copier {
 public:
  struct Source {
    const Tensor* tensor;
    int64_t position;
  };

  /// Whether a node holds nothing but elements of inputs of this dtype, at places that inputs give.
  static bool only_moves(const Problem& problem, size_t node, DType dtype);

  /// For a node that only moves.
  Copier(const Problem& problem, size_t node);
  Copier(const Copier&) = delete;
  Copier& operator=(const Copier&) = delete;
  ~Copier() = default;

  /// Empty if an index is out of bounds. It stays valid until the next call.
  const std::vector<Source>& sources(int64_t position);

 private:
  bool follow(size_t node, int64_t position, std::vector<Source>& found) const;

  Problem problem_;
  size_t node_;
  std::vector<IndexMap> maps_;
  std::vector<Picker> pickers_;
  std::vector<Source> found_;
};

}  // namespace kerncheck::oracle
