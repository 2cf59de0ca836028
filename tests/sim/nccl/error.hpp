#pragma once

#include <nccl.h>

#include <stdexcept>
#include <string>

namespace sim::nccl {

// Becomes a call's result or, if a running operation throws it, the asynchronous error.
struct Error : std::runtime_error {
  Error(ncclResult_t result, const std::string& message)
      : std::runtime_error(message), code(result) {}
  ncclResult_t code;
};

inline void expect(bool condition, ncclResult_t code, const char* message) {
  if (!condition) throw Error(code, message);
}

// Prints the message, and keeps it for ncclGetLastError.
void report(const std::string& message);
std::string last_report();

}  // namespace sim::nccl
