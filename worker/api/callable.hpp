#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <ranksweep/device/mismatches.h>
#include <ranksweep/workload.hpp>

#include "core/results.hpp"
#include "kernels/stream.hpp"

// Benchmarks in another language. That side owns the arrays, the groups and the capture, and hands
// the worker something to replay, refill and read. All of this may communicate by its own means,
// and throws `Skip` or an error whose message is complete.
namespace ranksweep {

/// Code that all ranks go through in step. Each call runs it to the next point where they must
/// meet, and returns what this rank tells the others there, or nothing at its end. `heard` is what
/// each rank told at the last point.
using Steps = std::function<std::optional<std::string>(const std::vector<std::string>& heard)>;

/// What a check has found on this rank.
struct Inspection {
  /// The errors of each result, for each time that it was compared.
  std::vector<std::pair<std::size_t, device::Mismatches>> errors;
  /// Why the call is wrong, and in how many elements.
  std::string error;
  std::uint64_t wrong_elements = 0;
  /// Why a wrong call might have passed too.
  std::string why_unchecked;
};

struct CallableFacts {
  /// Its steps and hooks are empty.
  Workload workload;
  /// The variant's own mode; empty if it has none.
  std::string mode;
  /// The bytes of the arguments that rotate, and of the arrays that a call returns.
  std::size_t slot_bytes = 0;
  std::size_t result_bytes = 0;
  /// The bytes of the arrays that all calls share, such as a module's weights.
  std::size_t shared_bytes = 0;
  /// Known after the warm-up, if the allocator counts.
  std::optional<std::size_t> peak_bytes;
  bool overwrites_inputs = false;
  bool has_check = false;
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
  /// Calls until all is compiled and allocated.
  virtual Steps warm_up() = 0;
  virtual Graph capture() = 0;
  virtual void refresh() = 0;
  /// The arguments of a replay, and the arrays that its calls share.
  virtual std::vector<std::span<const std::byte>> touched_memory() const = 0;

  /// Describes the results of the last call of a replay.
  virtual std::vector<OutputStatistics> output_statistics() = 0;
  /// Unless `is_whole`, it may stop once the call is right on the data that was timed. With
  /// `calls_alone`, it makes single calls in place of replays.
  virtual Steps check(bool is_whole, bool calls_alone) = 0;
  virtual Inspection inspection() const = 0;

  virtual void close() = 0;
};

}  // namespace ranksweep
