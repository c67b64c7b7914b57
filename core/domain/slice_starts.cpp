#include "core/domain/slice_starts.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace kerncheck {
namespace {

int64_t round_down(int64_t value, int64_t step) { return value - (value % step + step) % step; }

// How many slices fit side by side along each axis.
Shape tiling(const SliceStartRules& start_rules) {
  Shape counts;
  for (size_t axis = 0; axis < start_rules.slicing.axes(); ++axis)
    counts.push_back(start_rules.last_start(axis) < 0
                         ? 0
                         : start_rules.last_start(axis) / start_rules.pitch(axis) + 1);
  return counts;
}

void move_to_tile(const SliceStartRules& start_rules, int64_t tile, int64_t* row) {
  for (size_t axis = 0; const int64_t place : coordinates(tiling(start_rules), tile)) {
    row[axis] = place * start_rules.pitch(axis);
    ++axis;
  }
}

void confine(const SliceStartRules& start_rules, int64_t* row) {
  const Slicing& slicing = start_rules.slicing;
  for (size_t axis = 0; axis < slicing.axes(); ++axis) {
    const int64_t step = start_rules.multiple_of[axis];
    row[axis] = std::clamp(round_down(row[axis], step), start_rules.first_start(axis),
                           start_rules.last_start(axis));
    if (!slicing.has_sizes()) continue;
    int64_t& size = row[slicing.axes() + axis];
    size = std::min(size < slicing.size[axis] ? std::max(round_down(size, step), step) : size,
                    slicing.size[axis]);
  }
}

// Returns false if slices that must not repeat have left no room for the next.
bool separate(const SliceStartRules& start_rules, std::vector<int64_t>& rows) {
  const Slicing& slicing = start_rules.slicing;
  const int64_t columns = slicing.columns;
  const int64_t tiles = element_count(tiling(start_rules));
  // The run that holds each place, counted from 1.
  std::vector<int64_t> owners(element_count(slicing.extents));
  int64_t run = 0;
  int64_t spare_tile = 0;
  for (int64_t step = 0; step < slicing.steps(); ++step) {
    int64_t* row = &rows[step * columns];
    const bool may_repeat = step > 0 && start_rules.visits == Visits::runs;
    const auto repeats = [&] {
      return may_repeat && std::equal(row, row + slicing.axes(), row - columns);
    };
    const auto collides = [&] {
      const int64_t own = repeats() ? run : 0;
      bool found = false;
      slicing.for_each_place(row, [&](int64_t, int64_t place) {
        found |= owners[place] != 0 && owners[place] != own;
      });
      return found;
    };
    while (collides() && spare_tile < tiles) move_to_tile(start_rules, spare_tile++, row);
    if (collides() && !may_repeat) return false;
    if (collides()) std::copy_n(row - columns, columns, row);
    run += repeats() ? 0 : 1;
    slicing.for_each_place(row, [&](int64_t, int64_t place) { owners[place] = run; });
  }
  return true;
}

}  // namespace

int64_t SliceStartRules::first_start(size_t axis) const {
  return edges == Edges::both ? -round_down(slicing.size[axis] - 1, multiple_of[axis]) : 0;
}

int64_t SliceStartRules::last_start(size_t axis) const {
  return round_down(slicing.extents[axis] - (edges == Edges::inside ? slicing.size[axis] : 1),
                    multiple_of[axis]);
}

int64_t SliceStartRules::pitch(size_t axis) const {
  return -round_down(-slicing.size[axis], multiple_of[axis]);
}

std::optional<std::string> SliceStartRules::refuse() const {
  const int64_t needed = std::min(slicing.steps(), visits == Visits::once ? slicing.steps() : 1);
  if (element_count(tiling(*this)) >= needed) return std::nullopt;
  return fmt::format("{} slice(s) of size {} do not fit in {}", needed, bracketed(slicing.size),
                     bracketed(slicing.extents));
}

void SliceStartRules::repair(Tensor& table) const {
  std::vector<int64_t> rows(table.size());
  for (int64_t i = 0; int64_t& entry : rows)
    entry = static_cast<int64_t>(std::clamp(table.value(i++), -0x1p53, 0x1p53));
  for (int64_t step = 0; step < slicing.steps(); ++step)
    confine(*this, &rows[step * slicing.columns]);
  if (visits != Visits::any && !separate(*this, rows)) {
    for (int64_t step = 0; step < slicing.steps(); ++step)
      move_to_tile(*this, step, &rows[step * slicing.columns]);
  }
  for (int64_t i = 0; const int64_t entry : rows) table.set_value(i++, static_cast<double>(entry));
}

}  // namespace kerncheck
