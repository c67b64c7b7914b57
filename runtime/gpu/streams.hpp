#pragma once

// How streams are ordered.
//
// All work is done at the moment that it is queued. What a real GPU could have reordered is known
// from vector clocks instead: each stream counts its work, and its clock says how much of every
// other stream's it has waited for. The host has a clock too, which grows when it synchronises, and
// which all later work inherits. Two pieces of work race if neither clock covers the other and
// their bytes meet.

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "runtime/gpu/status.hpp"

namespace kerncheck::runtime {

/// For each stream, by its number: how many pieces of its work are known to have ended.
class StreamClock {
 public:
  [[nodiscard]] bool covers(uint32_t stream, uint64_t tick) const {
    const auto found = ticks_.find(stream);
    return found != ticks_.end() && found->second >= tick;
  }
  [[nodiscard]] uint64_t of(uint32_t stream) const { return ticks_.at(stream); }
  void tick(uint32_t stream) { ++ticks_[stream]; }
  void join(const StreamClock& other) {
    for (const auto& [stream, tick] : other.ticks_) ticks_[stream] = std::max(ticks_[stream], tick);
  }

 private:
  std::map<uint32_t, uint64_t> ticks_;
};

struct Stream;

/// A launch, a copy or the like. It is given the stream that it runs on, whose clock is then its
/// own.
using Work = std::function<void(Stream&)>;

/// A CUDA graph. A node depends only on other nodes of its graph.
struct Graph {
  struct Node {
    Work work;  ///< Null for an empty node.
    std::set<const Node*> after;
  };

  std::list<Node> nodes;
};

struct Stream {
  uint32_t number = 0;
  bool is_blocking = true;  ///< It is ordered with the default stream.
  int priority = 0;
  StreamClock clock;
  Graph* capture = nullptr;               ///< Where its work goes, while that is being captured.
  std::set<const Graph::Node*> frontier;  ///< What the next captured node depends on.
};

struct Event {
  bool is_timed = true, is_recorded = false;
  StreamClock clock;
  double milliseconds = 0;
  Graph* capture = nullptr;
  std::set<const Graph::Node*> frontier;
};

/// A graph that is ready to launch, with its nodes in an order that suits their dependencies.
struct GraphInstance {
  struct Step {
    const Graph::Node* node;
    Work work;
    std::vector<size_t> after;
    uint32_t branch =
        0;  ///< Nodes with no path between them may overlap, so each branch is a stream.
  };

  std::vector<Step> steps;
};

/// Owns objects that a program holds by pointer, and refuses a pointer that is none of them.
template <class T>
class Handles {
 public:
  template <class Handle>
  Handle add(T value) {
    auto object = std::make_unique<T>(std::move(value));
    T* pointer = object.get();
    all_[pointer] = std::move(object);
    return reinterpret_cast<Handle>(pointer);
  }
  T& at(const void* handle, cudaError_t otherwise = cudaErrorInvalidResourceHandle) const {
    const auto found = all_.find(handle);
    require(found != all_.end(), otherwise);
    return *found->second;
  }
  void remove(const void* handle) {
    require(all_.erase(handle) > 0, cudaErrorInvalidResourceHandle);
  }
  [[nodiscard]] auto begin() const { return all_.begin(); }
  [[nodiscard]] auto end() const { return all_.end(); }

 private:
  std::map<const void*, std::unique_ptr<T>> all_;
};

/// The streams, events and graphs of one process. The top of this file explains their order.
class Streams {
 public:
  cudaStream_t create(bool is_blocking, int priority);
  void destroy(cudaStream_t handle);
  Stream& at(cudaStream_t handle);

  /// Does the work now, or captures it.
  void enqueue(cudaStream_t handle, Work work);
  void record(Event& event, cudaStream_t handle);
  void wait(cudaStream_t handle, const Event& event);

  // The host waits.
  void synchronize(const StreamClock& clock) { host_.join(clock); }
  void synchronize(cudaStream_t handle);
  void synchronize_all() { host_.join(everything_); }
  [[nodiscard]] const StreamClock& host() const { return host_; }
  [[nodiscard]] bool has_made_streams() const { return numbers_ > 1; }

  void begin_capture(cudaStream_t handle);
  cudaGraph_t end_capture(cudaStream_t handle);
  GraphInstance instantiate(const Graph& graph);
  void launch(const GraphInstance& instance, Stream& stream);

  Handles<Event> events;
  Handles<Graph> graphs;
  Handles<GraphInstance> instances;
  double milliseconds =
      0;  ///< The time that events show. It follows from the work done, and so repeats.

 private:
  void catch_up(Stream& stream);
  void run(Stream& stream, const Work& work);

  Stream default_;
  Handles<Stream> streams_;
  uint32_t numbers_ = 1;
  StreamClock host_, everything_, blocking_;
  std::map<uint32_t, StreamClock> ends_;  // Of the latest run of each branch of a graph.
};

}  // namespace kerncheck::runtime
