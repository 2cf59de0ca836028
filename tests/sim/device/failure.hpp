#pragma once

#include <cuda.h>

#include <cstdio>
#include <stdexcept>
#include <string>

namespace sim {

// Becomes the return value of a driver call, or the sticky error if a stream's work throws it.
// Errors that a correct program may meet carry no message, and are not printed.
struct Failure : std::runtime_error {
  explicit Failure(CUresult result, const std::string& message = "")
      : std::runtime_error(message), code(result) {}
  CUresult code;
};

inline void complain(const std::string& message) {
  if (!message.empty()) std::fprintf(stderr, "simulated GPU: %s\n", message.c_str());
}

inline void require(bool condition, CUresult code, const char* message = "") {
  if (!condition) throw Failure(code, message);
}

}  // namespace sim
