#pragma once

#include <string>
#include <string_view>

#include "collectives/library.hpp"
#include "core/spool.hpp"

// NCCL tells what it found and chose only in its log. Even its kernels all bear the name of the LL
// protocol.
namespace ranksweep {

/// Where one copy of NCCL writes its log, for the rest of the process.
class NcclLog {
 public:
  explicit NcclLog(NcclLogging logging) : logging_(logging) {}

  /// Null if it is to be off, or the user has asked for a log of their own.
  static NcclLog* of(const std::string& library_path, NcclLogging logging);

  /// Before that copy's first communicator, when it looks for its log.
  void offer() const;
  std::string take_new_text() { return text_.take(); }

 private:
  NcclLogging logging_;
  Spool text_;
};

/// From what was logged while one communicator was made.
CommunicatorFacts facts_in(std::string_view log);
/// "RING/LL", "symmetric AllReduce_AGxLL_R", "copy engine": each choice once.
std::string algorithms_in(std::string_view log);

}  // namespace ranksweep
