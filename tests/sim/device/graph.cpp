#include "tests/sim/device/graph.hpp"

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

#include "tests/sim/device/failure.hpp"

namespace sim {
namespace {

class Replay {
 public:
  explicit Replay(const std::deque<Node>& nodes)
      : nodes_(nodes), started_(nodes.size()), end_ns_(nodes.size()) {
    for (std::size_t node = 0; node < nodes.size(); ++node) {
      branches_[nodes[node].branch].push_back(node);
    }
  }

  void run(Timeline& timeline) {
    std::vector<std::thread> threads;
    for (auto& [branch, pending] : branches_) {
      if (branch != 0) threads.emplace_back(&Replay::run_branch, this, std::ref(pending), timeline);
    }
    if (branches_.contains(0)) run_branch(branches_.at(0), timeline);
    for (std::thread& thread : threads) thread.join();
    for (const std::uint64_t end_ns : end_ns_) timeline.idle_until(end_ns);
  }

 private:
  // The running node stays at the front.
  using Pending = std::deque<std::size_t>;

  bool is_ready(std::size_t node) const {
    return std::ranges::all_of(nodes_[node].after, [&](auto other) { return end_ns_[other] != 0; });
  }

  Overtaker overtaker_of(std::size_t node) const {
    Overtaker found = Overtaker::none;
    for (const auto& [branch, pending] : branches_) {
      if (pending.empty() || pending.front() <= node || !is_ready(pending.front())) continue;
      if (!started_[pending.front()]) return Overtaker::about_to_start;
      found = Overtaker::running;
    }
    return found;
  }

  void run_branch(Pending& pending, Timeline timeline) {
    std::unique_lock lock(mutex_);
    while (!pending.empty()) {
      const std::size_t node = pending.front();
      changed_.wait(
          lock, [&] { return is_ready(node) && overtaker_of(node) != Overtaker::about_to_start; });
      changed_.wait_for(lock, give_way_limit,
                        [&] { return overtaker_of(node) == Overtaker::none; });
      started_[node] = true;
      changed_.notify_all();
      for (const std::size_t other : nodes_[node].after) timeline.idle_until(end_ns_[other]);
      lock.unlock();
      timeline.run(nodes_[node].operation, node + 1);
      lock.lock();
      end_ns_[node] = timeline.now_ns();
      pending.pop_front();
      changed_.notify_all();
    }
  }

  const std::deque<Node>& nodes_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::size_t, Pending> branches_;
  std::vector<bool> started_;
  std::vector<std::uint64_t> end_ns_;  // zero until the node has run
};

}  // namespace

void Capture::add(std::size_t branch, Operation operation) {
  graph().nodes->push_back({std::move(operation), branch, std::move(tips[branch])});
  tips[branch] = {graph().nodes->size() - 1};
}

bool Capture::is_joined() const {
  // Edges point backwards, so it is enough that something depends on each node.
  NodeSet awaited = tips.front();
  for (const Node& node : *graph().nodes) awaited.insert(node.after.begin(), node.after.end());
  return awaited.size() == graph().nodes->size();
}

void Capture::spoil(CUresult code, const std::string& message) {
  invalidated = true;
  throw Failure(code, message);
}

void replay(const std::deque<Node>& nodes, Timeline& timeline) { Replay(nodes).run(timeline); }

}  // namespace sim
