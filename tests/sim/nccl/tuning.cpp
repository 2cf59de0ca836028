#include "tests/sim/nccl/tuning.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>

#include "tests/sim/device/settings.hpp"

namespace sim::nccl {
namespace {

std::FILE* open_log() {
  if (setting("NCCL_DEBUG") != "INFO" || setting("NCCL_DEBUG_SUBSYS") != "TUNING") return nullptr;
  const std::string path = setting("NCCL_DEBUG_FILE");
  return path.empty() ? stdout : std::fopen(path.c_str(), "w");
}

}  // namespace

std::string setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

std::FILE* tuning_log() {
  static std::FILE* const log = open_log();
  return log;
}

void log_choice(const std::string& function, std::size_t bytes, bool is_symmetric,
                const std::string& forced_algorithm) {
  std::FILE* const log = tuning_log();
  const int version = settings().nccl_version;
  if (log == nullptr || version < 22100) return;
  const bool is_small = bytes < 16 << 10;
  const std::string choice =
      is_symmetric      ? fmt::format("Kernel {}_LL nchannels 1 nthreads 512", function)
      : version < 22400 ? fmt::format("Algo 1 proto {} time 6.6", is_small ? 0 : 2)
                        : fmt::format("Algo {} proto {} channel{{Lo..Hi}}={{0..1}}",
                                      forced_algorithm.empty() ? "RING" : forced_algorithm,
                                      is_small ? "LL" : "SIMPLE");
  fmt::print(log, "host:1:1 [0] NCCL INFO {}{}: {} Bytes -> {}\n", function,
             is_symmetric ? " [Symmetric]" : "", bytes, choice);
  std::fflush(log);
}

}  // namespace sim::nccl
