#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "tests/sim/device/operation.hpp"

namespace sim {

// Work lets later work that does not depend on it go first, so that a missing dependency gives a
// wrong result. Once the later work has started, this bounds the delay: it may be waiting for the
// earlier.
inline constexpr std::chrono::milliseconds give_way_limit{3};

// The state of later work that could run now, from the weakest reason to give way to the strongest.
enum class Overtaker { none, running, about_to_start };

// Runs operations one after another and keeps their time: a stream, or a branch of a graph.
class Timeline {
 public:
  explicit Timeline(Context& context) : context_(context) {}

  std::uint64_t now_ns() const;
  // Both move the virtual clock only.
  void idle_for(std::uint64_t ns) { virtual_ns_ += ns; }
  void idle_until(std::uint64_t ns) { virtual_ns_ = std::max(virtual_ns_, ns); }

  // A failure becomes the sticky error.
  void run(const Operation& operation, std::uint64_t graph_node = 0);

 private:
  Context& context_;
  // Not zero, which CUPTI uses for "no data".
  std::uint64_t virtual_ns_ = 1'000'000'000;
};

}  // namespace sim
