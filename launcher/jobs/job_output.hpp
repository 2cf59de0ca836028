#pragma once

#include <optional>

#include "launcher/output/console.hpp"
#include "launcher/sweep/spec.hpp"

namespace ranksweep {

/// What a job's ranks and its mpirun print. It is shown if the user has asked for that, and enough
/// of it is kept to explain a fault.
class JobOutput {
 public:
  JobOutput(const JobSpec& spec, const JobOptions& options, const SecretValues& secrets,
            Console& console);

  /// `is_quotable` is false for what follows the rank's ending.
  void add(int rank, const std::string& bytes, bool is_quotable);
  void add_from_mpirun(const std::string& text);
  void show_unfinished_lines();

  /// The first rank that has printed something.
  std::optional<int> talkative_rank() const;
  /// What ranks say of why they could not start, and of their wrappers.
  std::string start_errors() const;
  /// Each of these is empty, or begins with a newline.
  std::string quote_mpirun() const;
  std::string quote_rank(int rank) const;

 private:
  struct Stream {
    std::string last_bytes;
    std::string unfinished_line;
  };

  void show(const std::string& tag, const std::string& line);

  const JobSpec& spec_;
  const JobOptions& options_;
  const SecretValues& secrets_;
  Console& console_;
  std::vector<Stream> ranks_;
  std::string from_mpirun_;
};

}  // namespace ranksweep
