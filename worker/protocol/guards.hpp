#pragma once

#include <string>
#include <vector>

#include "worker/protocol/recorded_run.hpp"

// Memory that a call must leave alone: the bytes around each buffer, and the inputs.
namespace ranksweep {

void set_guards(const RecordedRun& run, int round, std::size_t slot);
Ballot inspect_guards(const RecordedRun& run, int round, std::size_t slot);

/// Remembers what the inputs of one slot hold.
class InputWatch {
 public:
  InputWatch(RecordedRun& run, int round, std::size_t slot);

  /// Collective, since it may fill the inputs again to see what they held.
  Ballot inspect() const;

 private:
  struct Part {
    Buffer elements;
    std::string digest;
  };

  RecordedRun& run_;
  int round_;
  std::size_t slot_;
  std::vector<Part> parts_;
};

}  // namespace ranksweep
