#pragma once

#include <string>
#include <string_view>

// NCCL tells what it chose only in its log: its kernels all bear the name of the LL protocol.
namespace ranksweep {

/// Where one copy of NCCL writes its choices, for the rest of the process.
class TuningLog {
 public:
  /// Null if the user has asked for a log of their own.
  static TuningLog* of(const std::string& library_path);

  /// Before that copy's first communicator, when it looks for its log.
  void offer() const;
  std::string take_new_text();

 private:
  TuningLog();

  int file_;
  long read_to_ = 0;
};

/// "RING/LL", "symmetric AllReduce_AGxLL_R": each choice once.
std::string algorithms_in(std::string_view log);

}  // namespace ranksweep
