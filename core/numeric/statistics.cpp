#include "core/numeric/statistics.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace kerncheck {

double Histogram::edge(size_t bin) {
  return bin == 0 ? 0 : std::bit_cast<double>((quarter_of(kLeast) + bin) << 50);
}

void Histogram::add(double size) {
  const size_t bin = bin_of(size);
  if (bin >= bins.size()) bins.resize(bin + 1);
  ++bins[bin];
}

void Histogram::merge(const Histogram& other) {
  bins.resize(std::max(bins.size(), other.bins.size()));
  for (size_t bin = 0; bin < other.bins.size(); ++bin) bins[bin] += other.bins[bin];
}

int64_t Histogram::count() const { return std::accumulate(bins.begin(), bins.end(), int64_t{0}); }

double Histogram::quantile(double share) const {
  double left = share * static_cast<double>(count());
  for (size_t bin = 0; bin < bins.size(); ++bin) {
    left -= static_cast<double>(bins[bin]);
    if (left <= 0) return edge(bin);
  }
  return 0;
}

void UlpStats::merge(const UlpStats& other) {
  if (other.max > max || worst.empty()) worst = other.worst;
  errors.merge(other.errors);
  max = std::max(max, other.max);
  sum += other.sum;
  signed_sum += other.signed_sum;
  signal += other.signal;
  noise += other.noise;
}

double UlpStats::mean() const { return sum / std::max(static_cast<double>(errors.count()), 1.0); }

double UlpStats::bias() const {
  return signed_sum / std::max(static_cast<double>(errors.count()), 1.0);
}

double UlpStats::p999() const { return std::min(errors.quantile(0.999), max); }

double UlpStats::sqnr() const { return noise == 0 ? HUGE_VAL : 10 * std::log10(signal / noise); }

}  // namespace kerncheck
