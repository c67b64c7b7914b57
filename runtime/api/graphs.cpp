// CUDA graphs, captured from streams or built node by node.

#include "runtime/api/copies.hpp"

namespace kerncheck::runtime {
namespace {

Graph::Node& node_in(Graph& graph, cudaGraphNode_t handle) {
  const auto found = std::ranges::find(graph.nodes, static_cast<void*>(handle),
                                       [](Graph::Node& node) -> void* { return &node; });
  require(found != graph.nodes.end());
  return *found;
}

// `make` gives the node's work.
template <class Make>
cudaError_t add_node(cudaGraphNode_t* node, cudaGraph_t handle, const cudaGraphNode_t* after,
                     size_t count, const char* call, Make make) {
  const DoerPtr doer = host_call(call);
  return runtime_call([&](Gpu& gpu) {
    Graph& graph = gpu.streams.graphs.at(handle, cudaErrorInvalidValue);
    Graph::Node added{make(gpu, doer)};
    for (size_t i = 0; i < count; ++i) added.after.insert(&node_in(graph, after[i]));
    result(node) = reinterpret_cast<cudaGraphNode_t>(&graph.nodes.emplace_back(std::move(added)));
  });
}

Work work_of_node(Gpu& gpu, const cudaKernelNodeParams* given, const HostStack& stack) {
  const cudaKernelNodeParams& node = result(given);
  LaunchRequest request{&gpu.kernel_of(node.func), as_dim3(node.gridDim), as_dim3(node.blockDim),
                        node.sharedMemBytes};
  request.stack = stack;
  request.take_arguments(node.kernelParams);
  return gpu.launch(std::move(request));
}

Work work_of_copies(Gpu& gpu, std::vector<Memory::Copy> copies, cudaMemcpyKind kind,
                    const DoerPtr& doer) {
  for (const Memory::Copy& copy : copies) require_direction(gpu, copy, kind);
  return [&gpu, copies = std::move(copies), doer](Stream& stream) {
    for (const Memory::Copy& copy : copies) gpu.memory.copy(copy, stream, doer);
  };
}

Work work_of_graph(Gpu& gpu, GraphInstance instance) {
  return [&gpu, instance = std::move(instance)](Stream& stream) {
    gpu.streams.launch(instance, stream);
  };
}

}  // namespace

extern "C" {

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  return runtime_call([&](Gpu& gpu) { gpu.streams.begin_capture(stream); });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return runtime_call([&](Gpu& gpu) { result(graph) = gpu.streams.end_capture(stream); });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  thread_local cudaStreamCaptureMode current = cudaStreamCaptureModeGlobal;
  std::swap(current, *mode);
  return cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t handle, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** nodes, const cudaGraphEdgeData** edges,
                                     size_t* count) {
  return runtime_call(
      [&](Gpu& gpu) {
        thread_local std::vector<const Graph::Node*> frontier;
        const Stream& stream = gpu.streams.at(handle);
        frontier.assign(stream.frontier.begin(), stream.frontier.end());
        result(status) =
            stream.capture ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
        if (id) *id = address_of(stream.capture);
        if (graph) *graph = reinterpret_cast<cudaGraph_t>(stream.capture);
        const void* first = static_cast<const void*>(frontier.data());
        if (nodes) *nodes = static_cast<const cudaGraphNode_t*>(first);
        if (edges) *edges = nullptr;
        if (count) *count = frontier.size();
      },
      AfterFault::works);
}

cudaError_t cudaStreamGetCaptureInfo_v2(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                        unsigned long long* id, cudaGraph_t* graph,
                                        const cudaGraphNode_t** nodes, size_t* count) {
  return cudaStreamGetCaptureInfo(stream, status, id, graph, nodes, nullptr, count);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return cudaStreamGetCaptureInfo(stream, status, nullptr, nullptr, nullptr, nullptr, nullptr);
}

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned /*flags*/) {
  return runtime_call([&](Gpu& gpu) { result(graph) = gpu.streams.graphs.add<cudaGraph_t>({}); });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return runtime_call([&](Gpu& gpu) { gpu.streams.graphs.remove(graph); }, AfterFault::works);
}

cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t original) {
  return runtime_call([&](Gpu& gpu) {
    Graph graph;
    std::map<const Graph::Node*, Graph::Node*> twins;
    for (const Graph::Node& node : gpu.streams.graphs.at(original).nodes)
      twins[&node] = &graph.nodes.emplace_back(Graph::Node{node.work});
    for (const auto& [node, twin] : twins) {
      for (const Graph::Node* earlier : node->after) twin->after.insert(twins.at(earlier));
    }
    result(clone) = gpu.streams.graphs.add<cudaGraph_t>(std::move(graph));
  });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t handle, cudaGraphNode_t* nodes, size_t* count) {
  return runtime_call([&](Gpu& gpu) {
    size_t found = 0;
    for (Graph::Node& node : gpu.streams.graphs.at(handle).nodes) {
      if (nodes && found == result(count)) break;
      if (nodes) nodes[found] = reinterpret_cast<cudaGraphNode_t>(&node);
      ++found;
    }
    result(count) = found;
  });
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                  const cudaGraphNode_t* after, size_t count) {
  return add_node(node, graph, after, count, "", [](Gpu&, const DoerPtr&) { return Work{}; });
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* after, size_t count,
                                   const cudaKernelNodeParams* launch) {
  return add_node(node, graph, after, count, "", [&](Gpu& gpu, const DoerPtr& doer) {
    return work_of_node(gpu, launch, doer->stack);
  });
}

cudaError_t cudaGraphAddMemcpyNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* after, size_t count,
                                   const cudaMemcpy3DParms* copy) {
  return add_node(node, graph, after, count, "a graph's copy", [&](Gpu& gpu, const DoerPtr& doer) {
    return work_of_copies(gpu, planes_of(result(copy)), result(copy).kind, doer);
  });
}

cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t* node, cudaGraph_t graph,
                                     const cudaGraphNode_t* after, size_t count, void* to,
                                     const void* from, size_t bytes, cudaMemcpyKind kind) {
  return add_node(node, graph, after, count, "a graph's copy", [&](Gpu& gpu, const DoerPtr& doer) {
    return work_of_copies(gpu, {{address_of(to), address_of(from), bytes}}, kind, doer);
  });
}

cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* after, size_t count,
                                   const cudaMemsetParams* given) {
  return add_node(
      node, graph, after, count, "a graph's fill", [&](Gpu& gpu, const DoerPtr& doer) -> Work {
        require(result(given).elementSize <= sizeof given->value &&
                std::has_single_bit(given->elementSize));
        return [&gpu, fill = *given, doer](Stream& stream) {
          gpu.memory.fill(
              {address_of(fill.dst), 0, fill.width * fill.elementSize, fill.height, fill.pitch},
              {reinterpret_cast<const uint8_t*>(&fill.value), fill.elementSize}, stream, doer);
        };
      });
}

cudaError_t cudaGraphAddHostNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                 const cudaGraphNode_t* after, size_t count,
                                 const cudaHostNodeParams* given) {
  return add_node(node, graph, after, count, "", [&](Gpu&, const DoerPtr&) -> Work {
    return [call = result(given)](Stream&) { call.fn(call.userData); };
  });
}

cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                       const cudaGraphNode_t* after, size_t count,
                                       cudaGraph_t child) {
  return add_node(node, graph, after, count, "", [&](Gpu& gpu, const DoerPtr&) {
    return work_of_graph(gpu, gpu.streams.instantiate(gpu.streams.graphs.at(child)));
  });
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t handle, const cudaGraphNode_t* from,
                                     const cudaGraphNode_t* to, const cudaGraphEdgeData* /*edges*/,
                                     size_t count) {
  return runtime_call([&](Gpu& gpu) {
    Graph& graph = gpu.streams.graphs.at(handle);
    for (size_t i = 0; i < count; ++i)
      require(node_in(graph, to[i]).after.insert(&node_in(graph, from[i])).second);
  });
}

cudaError_t cudaGraphAddDependencies_cuda12(cudaGraph_t graph, const cudaGraphNode_t* from,
                                            const cudaGraphNode_t* to, size_t count) {
  return cudaGraphAddDependencies(graph, from, to, nullptr, count);
}

cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node, const cudaKernelNodeParams* launch) {
  const HostStack stack = HostStack::capture();
  return runtime_call([&](Gpu& gpu) {
    result(reinterpret_cast<Graph::Node*>(node)).work = work_of_node(gpu, launch, stack);
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* instance, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  return runtime_call([&](Gpu& gpu) {
    result(instance) = gpu.streams.instances.add<cudaGraphExec_t>(
        gpu.streams.instantiate(gpu.streams.graphs.at(graph, cudaErrorInvalidValue)));
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* instance, cudaGraph_t graph,
                                          unsigned long long flags) {
  return cudaGraphInstantiate(instance, graph, flags);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) {
  return runtime_call([&](Gpu& gpu) { gpu.streams.instances.remove(instance); }, AfterFault::works);
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t instance, cudaGraphNode_t node,
                                             const cudaKernelNodeParams* launch) {
  const HostStack stack = HostStack::capture();
  return runtime_call([&](Gpu& gpu) {
    auto& steps = gpu.streams.instances.at(instance).steps;
    const auto step = std::ranges::find(steps, reinterpret_cast<const Graph::Node*>(node),
                                        &GraphInstance::Step::node);
    require(step != steps.end());
    step->work = work_of_node(gpu, launch, stack);
  });
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t instance, cudaGraph_t graph,
                                cudaGraphExecUpdateResultInfo* outcome) {
  return runtime_call([&](Gpu& gpu) {
    auto& steps = gpu.streams.instances.at(instance).steps;
    const GraphInstance fresh = gpu.streams.instantiate(gpu.streams.graphs.at(graph));
    const bool is_alike = std::ranges::equal(steps, fresh.steps, {}, &GraphInstance::Step::after,
                                             &GraphInstance::Step::after);
    result(outcome) = {is_alike ? cudaGraphExecUpdateSuccess
                                : cudaGraphExecUpdateErrorTopologyChanged};
    require(is_alike, cudaErrorGraphExecUpdateFailure);
    for (size_t i = 0; i < steps.size(); ++i) steps[i].work = fresh.steps[i].work;
  });
}

cudaError_t cudaGraphUpload(cudaGraphExec_t /*instance*/, cudaStream_t /*stream*/) {
  return succeed();
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) {
  return runtime_call([&](Gpu& gpu) {
    gpu.streams.enqueue(
        stream, work_of_graph(gpu, gpu.streams.instances.at(instance, cudaErrorInvalidValue)));
  });
}

}  // extern "C"
}  // namespace kerncheck::runtime
