#pragma once

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>
#include <string_view>

namespace sim {

// Notes what the host has asked for, so that a test can see the order. Each process has a file.
inline void log_call(std::string_view name) {
  static const char* const folder = std::getenv("RANKSWEEP_SIM_CALL_LOG");
  if (folder == nullptr) return;
  std::ofstream(std::string(folder) + "/" + std::to_string(getpid()), std::ios::app)
      << name << '\n';
}

}  // namespace sim
