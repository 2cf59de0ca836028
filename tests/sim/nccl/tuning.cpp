#include "tests/sim/nccl/tuning.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "tests/sim/device/settings.hpp"
#include "tests/sim/device/text.hpp"

namespace sim::nccl {
namespace {

using Names = std::vector<std::string>;

struct Log {
  Log() {
    if (setting("NCCL_DEBUG") != "INFO") return;
    const std::string path = setting("NCCL_DEBUG_FILE");
    file = path.empty() ? stdout : std::fopen(path.c_str(), "w");
  }

  std::FILE* file = nullptr;
  Names subsystems = split(setting("NCCL_DEBUG_SUBSYS", "INIT"), ",");
};

const Log& the_log() {
  static const auto* const log = new Log;
  return *log;
}

void info(const char* subsystem, const std::string& text) {
  const Log& log = the_log();
  if (log.file == nullptr || std::ranges::count(log.subsystems, subsystem) == 0) return;
  fmt::print(log.file, "host:1:1 [0] NCCL INFO {}\n", text);
  std::fflush(log.file);
}

std::string upper_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::toupper(c));
  return text;
}

// A variable that is set overrides NCCL's own judgement, also for the names that ^ leaves out.
bool is_enabled(const char* variable, const std::string& name, bool by_default) {
  const std::string list = upper_case(setting(variable));
  if (list.empty()) return by_default;
  return (std::ranges::count(split(list, ",^"), upper_case(name)) > 0) != list.starts_with('^');
}

double bandwidth(const std::string& function, const std::string& algorithm,
                 const std::string& protocol) {
  const bool exists = algorithm == "Ring" || (algorithm == "Tree" && function == "AllReduce");
  const bool is_safe = protocol != "LL128" || settings().ll128_is_safe;
  return exists && is_enabled("NCCL_ALGO", algorithm, true) &&
                 is_enabled("NCCL_PROTO", protocol, is_safe)
             ? 120
             : 0;
}

void log_table_block(std::span<const std::string> algorithms) {
  const Names protocols{"LL", "LL128", "Simple"};
  std::string line = "  Algorithm   |";
  for (const auto& algorithm : algorithms) line += fmt::format(" {:>31}{:17} |", algorithm, "");
  info("TUNING", line);
  line = "  Protocol    |";
  for (std::size_t i = 0; i < 9; ++i) line += fmt::format(" {:>14} |", protocols[i % 3]);
  info("TUNING", line);
  line = " Max NThreads |";
  for (std::size_t i = 0; i < 3 * algorithms.size(); ++i) line += fmt::format(" {:14} |", 512);
  info("TUNING", line);
  for (const char* function : {"Broadcast", "Reduce", "AllGather", "ReduceScatter", "AllReduce"}) {
    line = fmt::format("{:>13} |", function);
    for (const auto& algorithm : algorithms) {
      for (const auto& protocol : protocols)
        line += fmt::format("{:8.1f}/{:6.1f} |", 6.6, bandwidth(function, algorithm, protocol));
    }
    info("TUNING", line);
  }
}

}  // namespace

std::string setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

void open_log() { the_log(); }

void log_start(const Fabric& fabric) {
  const int version = settings().nccl_version;
  static const bool has_plugin = start_net_plugin();
  const char* built_in = settings().has_rdma && !settings().has_net_plugin ? "IB" : "Socket";
  info("INIT", fmt::format("Using network {}", has_plugin ? "Libfabric" : built_in));
  if (version >= 22000) {
    const int local = fabric.ranks() / fabric.nodes();
    info(
        "INIT",
        fmt::format("comm 0x1000 rank {} nRanks {} nNodes {} localRanks {} localRank {} MNNVL {:d}",
                    fabric.rank(), fabric.ranks(), fabric.nodes(), local, fabric.rank() % local,
                    settings().nvlink_domain > 0));
  }
  const bool p2p = settings().peer_access || fabric.ranks() == fabric.nodes();
  if (version >= 22807) {
    info("INIT",
         fmt::format("Check P2P Type isAllDirectP2p {0:d} directMode 0 isAllCudaP2p {0:d}", p2p));
  } else if (version >= 22703 && fabric.rank() == 0) {
    info("INIT", fmt::format("Check P2P Type isAllDirectP2p {:d} directMode 0", p2p));
  }
  if (fabric.rank() != 0) return;
  log_table_block(Names{"Tree", "Ring", "CollNetDirect"});
  log_table_block(Names{"CollNetChain", "NVLS", "NVLSTree"});
  if (version >= 22300) log_table_block(Names{"PAT"});
}

void log_algorithm(const std::string& function, std::size_t bytes, const std::string& algorithm,
                   const std::string& protocol) {
  const int version = settings().nccl_version;
  if (version < 22100) return;
  const bool is_small = bytes < 16 << 10;
  const bool is_one_protocol =
      !protocol.empty() && protocol.find_first_of(",^") == std::string::npos;
  const std::string usual = is_small ? "LL" : "SIMPLE";
  const std::string choice = version < 22400
                                 ? fmt::format("Algo 1 proto {} time 6.6", is_small ? 0 : 2)
                                 : fmt::format("Algo {} proto {} channel{{Lo..Hi}}={{0..1}}",
                                               algorithm.empty() ? "RING" : algorithm,
                                               is_one_protocol ? upper_case(protocol) : usual);
  info("TUNING", fmt::format("{}: {} Bytes -> {}", function, bytes, choice));
}

void log_symmetric(const std::string& function, std::size_t bytes, bool uses_copy_engine) {
  const int version = settings().nccl_version;
  if (!uses_copy_engine) {
    info("TUNING",
         fmt::format("{0} [Symmetric]: {1} Bytes -> Kernel {0}_LL nchannels 1 nthreads 512{2}",
                     function, bytes, version >= 22800 ? " nWorks 1" : ""));
  } else if (version >= 22900) {
    info("TUNING",
         fmt::format("{} [Copy Engine]: {} Bytes -> cudaMemcpy; CE synchronization with NVLS",
                     function, bytes));
  }
}

}  // namespace sim::nccl
