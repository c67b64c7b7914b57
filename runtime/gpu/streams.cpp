#include "runtime/gpu/streams.hpp"

#include <algorithm>
#include <utility>

namespace kerncheck::runtime {
namespace {

constexpr double kMillisecondsPerWork = 0.005;

}  // namespace

cudaStream_t Streams::create(bool is_blocking, int priority) {
  return streams_.add<cudaStream_t>({numbers_++, is_blocking, priority});
}

void Streams::destroy(cudaStream_t handle) { streams_.remove(handle); }

Stream& Streams::at(cudaStream_t handle) {
  if (!handle || handle == cudaStreamLegacy) return default_;
  if (handle != cudaStreamPerThread) return streams_.at(handle);
  thread_local cudaStream_t own = create(true, 0);
  return streams_.at(own);
}

// Adds the order that needs no call: after the host's waits, and between the default stream and the
// blocking ones.
void Streams::catch_up(Stream& stream) {
  stream.clock.join(host_);
  if (stream.is_blocking) stream.clock.join(&stream == &default_ ? blocking_ : default_.clock);
}

void Streams::run(Stream& stream, const Work& work) {
  stream.clock.tick(stream.number);
  everything_.join(stream.clock);
  milliseconds += kMillisecondsPerWork;
  if (work) work(stream);
}

void Streams::enqueue(cudaStream_t handle, Work work) {
  Stream& stream = at(handle);
  if (stream.capture) {
    stream.frontier = {
        &stream.capture->nodes.emplace_back(Graph::Node{std::move(work), stream.frontier})};
    return;
  }
  catch_up(stream);
  run(stream, work);
  if (stream.is_blocking) blocking_.join(stream.clock);
}

void Streams::record(Event& event, cudaStream_t handle) {
  Stream& stream = at(handle);
  if (!stream.capture) catch_up(stream);
  event = {event.is_timed, true, stream.clock, milliseconds, stream.capture, stream.frontier};
}

void Streams::wait(cudaStream_t handle, const Event& event) {
  Stream& stream = at(handle);
  if (!event.capture) {
    stream.clock.join(event.clock);
    if (stream.is_blocking) blocking_.join(stream.clock);
    return;
  }
  require(&stream != &default_, cudaErrorStreamCaptureImplicit);
  require(!stream.capture || stream.capture == event.capture, cudaErrorStreamCaptureMerge);
  stream.capture = event.capture;
  stream.frontier.insert(event.frontier.begin(), event.frontier.end());
}

void Streams::synchronize(cudaStream_t handle) {
  Stream& stream = at(handle);
  require(!stream.capture, cudaErrorStreamCaptureUnsupported);
  catch_up(stream);
  host_.join(stream.clock);
}

void Streams::begin_capture(cudaStream_t handle) {
  Stream& stream = at(handle);
  require(&stream != &default_, cudaErrorStreamCaptureUnsupported);
  require(!stream.capture, cudaErrorIllegalState);
  stream.capture = graphs.add<Graph*>({});
}

cudaGraph_t Streams::end_capture(cudaStream_t handle) {
  Graph* graph = at(handle).capture;
  require(graph != nullptr, cudaErrorIllegalState);
  // Every node must lead back to the stream on which the capture began.
  std::set<const Graph::Node*> joined = at(handle).frontier;
  for (auto node = graph->nodes.rbegin(); node != graph->nodes.rend(); ++node) {
    if (joined.contains(&*node)) joined.insert(node->after.begin(), node->after.end());
  }
  const auto leave = [graph](auto& objects) {
    for (const auto& [key, object] : objects) {
      if (object->capture != graph) continue;
      object->capture = nullptr;
      object->frontier.clear();
    }
  };
  leave(streams_);
  leave(events);
  require(joined.size() == graph->nodes.size(), cudaErrorStreamCaptureUnjoined);
  return reinterpret_cast<cudaGraph_t>(graph);
}

GraphInstance Streams::instantiate(const Graph& graph) {
  GraphInstance instance;
  std::map<const Graph::Node*, size_t> placed;
  std::set<size_t> continued;  // The steps whose stream number a later step has taken over.
  for (size_t before = 1; placed.size() < graph.nodes.size();) {
    require(std::exchange(before, placed.size()) != placed.size());  // Otherwise there is a cycle.
    for (const Graph::Node& node : graph.nodes) {
      if (placed.contains(&node) ||
          !std::ranges::all_of(node.after, [&](const auto* one) { return placed.contains(one); }))
        continue;
      GraphInstance::Step step{&node, node.work};
      for (const Graph::Node* one : node.after) step.after.push_back(placed.at(one));
      const auto open = std::ranges::find_if(
          step.after, [&](size_t one) { return continued.insert(one).second; });
      step.branch = open == step.after.end() ? numbers_++ : instance.steps[*open].branch;
      placed[&node] = instance.steps.size();
      instance.steps.push_back(std::move(step));
    }
  }
  return instance;
}

void Streams::launch(const GraphInstance& instance, Stream& stream) {
  // Launches of one graph never overlap, whatever their streams.
  StreamClock start = stream.clock;
  for (const GraphInstance::Step& step : instance.steps) start.join(ends_[step.branch]);
  std::vector<StreamClock> clocks;
  for (const GraphInstance::Step& step : instance.steps) {
    Stream own{.number = step.branch, .clock = start};
    for (const size_t earlier : step.after) own.clock.join(clocks[earlier]);
    run(own, step.work);
    stream.clock.join(own.clock);
    ends_[own.number] = clocks.emplace_back(std::move(own.clock));
  }
}

}  // namespace kerncheck::runtime
