#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <thread>

namespace sim {

inline std::uint64_t real_time_ns() {
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  return static_cast<std::uint64_t>(now.count());
}

// Ranks outnumber cores, so every wait sleeps. Yielding instead would hand a whole time slice to
// any busy process on the machine.
class Backoff {
 public:
  void pause() {
    std::this_thread::sleep_for(std::chrono::microseconds(microseconds_));
    microseconds_ = std::min(microseconds_ + microseconds_ / 4, 1000);
  }
  void reset() { *this = {}; }

 private:
  int microseconds_ = 10;
};

}  // namespace sim
