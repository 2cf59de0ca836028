#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <mutex>
#include <unordered_map>

#include "tests/sim/device/settings.hpp"

namespace sim {

// Fully associative, with exact least-recently-used replacement. It holds no data.
class L2Cache {
 public:
  static constexpr std::size_t line_bytes = 128;

  // Returns how many of the lines were missing.
  std::uint64_t touch(std::uint64_t address, std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    std::uint64_t misses = 0;
    for (auto line = address / line_bytes; line <= (address + bytes - 1) / line_bytes; ++line) {
      if (const auto hit = positions_.find(line); hit != positions_.end()) {
        recent_.splice(recent_.begin(), recent_, hit->second);
        continue;
      }
      ++misses;
      if (recent_.size() == l2_bytes / line_bytes) {
        positions_.erase(recent_.back());
        recent_.pop_back();
      }
      recent_.push_front(line);
      positions_[line] = recent_.begin();
    }
    return misses;
  }

 private:
  std::mutex mutex_;
  std::list<std::uint64_t> recent_;
  std::unordered_map<std::uint64_t, std::list<std::uint64_t>::iterator> positions_;
};

}  // namespace sim
