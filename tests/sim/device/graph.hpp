#pragma once

#include <deque>
#include <memory>
#include <set>
#include <thread>
#include <vector>

#include "tests/sim/device/handles.hpp"
#include "tests/sim/device/timeline.hpp"

namespace sim {

// Indices into a graph's nodes.
using NodeSet = std::set<std::size_t>;

struct Node {
  Operation operation;
  // The nodes that one stream captured form a branch. The capture began on branch 0.
  std::size_t branch;
  NodeSet after;
};

struct Graph {
  // In the order of capture. A node's handle is its address.
  std::shared_ptr<std::deque<Node>> nodes = std::make_shared<std::deque<Node>>();
  // Lets a library see whether any graph that captured its work is still alive.
  std::vector<std::shared_ptr<const void>> tokens;
  // Unlike tokens, these also live until each launch has ended.
  std::vector<std::shared_ptr<const void>> user_objects;
};

using Graphs = Handles<CUgraph, Graph>;

// A graph that is being recorded, by one stream or several.
struct Capture {
  CUstreamCaptureMode mode;
  std::thread::id thread = std::this_thread::get_id();
  std::atomic<bool> invalidated = false;
  std::atomic<bool> ended = false;
  // The handle is valid from the start, and passes to the caller who ends the capture.
  CUgraph handle = Graphs::add(std::make_shared<Graph>());
  // For each branch, what its next node will depend on.
  std::vector<NodeSet> tips{1};

  Graph& graph() const { return *Graphs::get(handle); }
  // Handles are never reused, so one can serve as the id.
  std::uint64_t id() const { return reinterpret_cast<std::uint64_t>(handle); }
  void add(std::size_t branch, Operation operation);
  // Whether the end of branch 0 depends on every node.
  bool is_joined() const;
  // Fails the call, and every later one until the capture ends.
  [[noreturn]] void spoil(CUresult code, const std::string& message);
};

// Runs each branch on a thread of its own, and leaves the timeline at the end of the last.
void replay(const std::deque<Node>& nodes, Timeline& timeline);

}  // namespace sim
