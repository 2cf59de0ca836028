#pragma once

#include <csignal>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/files.hpp"
#include "core/results.hpp"

namespace ranksweep {

/// The words that start this program again.
std::vector<std::string> own_command();

/// Sweeps in processes of their own, side by side. While this lives, a signal that would end this
/// process goes to them instead, so that they can stop their ranks before we clean up.
class ChildRuns {
 public:
  struct Ended {
    std::size_t number;
    int status;
    /// Absent if it wrote none.
    std::optional<Results> results;
    /// The end of what it said on standard error.
    std::string messages;
  };

  ChildRuns();
  ChildRuns(const ChildRuns&) = delete;
  ChildRuns& operator=(const ChildRuns&) = delete;
  /// Ends those that still run.
  ~ChildRuns();

  /// `words` are a whole `run` command but for --json. No other that runs may have its `number`.
  void start(std::size_t number, std::vector<std::string> words);
  std::size_t running() const { return numbers_.size(); }
  /// For any one of them.
  Ended wait();
  /// The first that came, or 0.
  int signal() const { return signal_; }

 private:
  fs::path file(std::size_t number, const char* extension) const;
  Ended collect(std::size_t number, int status) const;

  TemporaryDirectory directory_;
  std::map<pid_t, std::size_t> numbers_;
  sigset_t watched_{};
  sigset_t previous_{};
  int signal_ = 0;
};

}  // namespace ranksweep
