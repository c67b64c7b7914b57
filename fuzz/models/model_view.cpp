#include "fuzz/models/model_view.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace kerncheck {
namespace {

// For each value: the latest layers that it comes from. Along a residual stream every earlier layer
// is a source, so one that is behind another source is left out.
std::vector<std::set<size_t>> link_layers(const ModelTrace& trace, ModelView& view) {
  std::map<size_t, size_t> layer_at;
  for (size_t i = 0; i < trace.layers.size(); ++i) layer_at[trace.layers[i].value] = i;
  std::vector<std::vector<bool>> behind(trace.layers.size(),
                                        std::vector<bool>(trace.layers.size()));
  std::vector<std::set<size_t>> sources(trace.values.size());
  for (size_t value = 0; value < sources.size(); ++value) {
    std::set<size_t> all;
    for (const size_t input : trace.values[value].inputs)
      all.insert(sources[input].begin(), sources[input].end());
    for (const size_t one : all) {
      if (std::ranges::none_of(all, [&](size_t other) { return behind[other][one]; }))
        sources[value].insert(one);
    }
    if (!layer_at.contains(value)) continue;
    const size_t layer = layer_at.at(value);
    view.layers[layer].after.assign(sources[value].begin(), sources[value].end());
    for (const size_t source : sources[value]) {
      for (size_t i = 0; i < behind.size(); ++i)
        behind[layer][i] = behind[layer][i] || behind[source][i] || i == source;
    }
    sources[value] = {layer};
  }
  return sources;
}

// The layer whose result a value rounds, or else the first that reads it, or else the last before
// it.
size_t layer_showing(const ModelTrace& trace, size_t value, const std::set<size_t>& sources) {
  const std::vector<TracedLayer>& layers = trace.layers;
  const std::vector<size_t>& inputs = trace.values[value].inputs;
  for (const size_t source : sources) {
    if (layers[source].value == value || (!inputs.empty() && layers[source].value == inputs[0]))
      return source;
  }
  std::vector<bool> reads(trace.values.size());
  reads[value] = true;
  for (size_t i = value + 1; i < reads.size(); ++i)
    reads[i] = std::ranges::any_of(trace.values[i].inputs, [&](size_t j) { return reads[j]; });
  const auto reader = std::ranges::find_if(layers, [&](const auto& it) { return reads[it.value]; });
  if (reader != layers.end()) return reader - layers.begin();
  return sources.empty() ? 0 : *sources.rbegin();
}

}  // namespace

ModelView view_of(const ModelTrace& trace, const std::vector<ModelFault>& faults) {
  ModelView view{trace.title};
  if (trace.layers.empty()) return view;
  for (const TracedLayer& layer : trace.layers) {
    ModelLayer& shown = view.layers.emplace_back(layer.shown);
    for (const TracedOperand& operand : layer.operands) shown.operands.push_back(operand.shown);
  }
  const std::vector<std::set<size_t>> sources = link_layers(trace, view);
  for (const ModelFault& fault : faults) {
    ModelLayer& layer =
        view.layers[fault.operand ? fault.operand->first
                                  : layer_showing(trace, fault.value, sources[fault.value])];
    layer.findings.push_back(fault.defect.signature());
    if (fault.operand) layer.operands[fault.operand->second].lost_at = fault.op;
  }
  return view;
}

}  // namespace kerncheck
