#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <ranksweep/setup.hpp>
#include <ranksweep/workload.hpp>

#include "kernels/stream.hpp"

// Benchmarks in another language. That side owns the arrays, the groups and the capture, and hands
// the worker something to replay, refill and read. All of this may communicate by its own means,
// and throws `Skip` or an error whose message is complete.
namespace ranksweep {

/// One array that a call has left.
struct CallResult {
  /// The user's name for its type, and the `DataType` that rounds like that type.
  std::string type_name;
  DataType type;
  std::vector<std::size_t> shape;
  std::vector<double> values;
  /// These two are set only in a check.
  std::vector<double> expected = {};
  std::optional<Tolerance> tolerance = {};
};

struct Inspection {
  std::vector<CallResult> results;
  /// What is wrong besides their values.
  std::string error;
  /// Why there is nothing to compare them with, though there should be.
  std::string why_unchecked;
};

struct CallableFacts {
  /// Its steps and hooks are empty.
  Workload workload;
  /// The bytes of one call's arguments.
  std::size_t slot_bytes = 0;
  bool overwrites_inputs = false;
  bool has_bound_arguments = false;
  bool has_reference = false;
  /// What else must be the same on every rank.
  std::string signature;
};

/// One variant, set up for one case. Call number n uses the slot n % slots.
class Callable {
 public:
  virtual ~Callable() = default;

  virtual CallableFacts facts() const = 0;
  /// Makes the slots that are missing, and returns the loop of calls.
  virtual Enqueue bind(std::size_t batch, std::size_t slots) = 0;
  virtual void call(std::size_t number) = 0;
  /// Calls until all is compiled and allocated. Returns the peak memory, where it is known.
  virtual std::optional<std::size_t> warm_up() = 0;
  virtual Graph capture() = 0;
  virtual void refresh() = 0;
  virtual std::vector<std::span<const std::byte>> argument_memory() const = 0;

  // These three are about the last call of a replay.
  virtual std::vector<CallResult> results() = 0;
  /// Gives that call new inputs, and poisons its results.
  virtual void prepare_check(int round) = 0;
  virtual Inspection inspect() = 0;

  virtual void close() = 0;
};

}  // namespace ranksweep
