#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include <ranksweep/setup.hpp>
#include <ranksweep/workload.hpp>

#include "core/names.hpp"
#include "kernels/device.hpp"

// What user code has asked for, as plain data.
namespace ranksweep {

/// Thrown by a set-up that cannot run its case. No std::exception, so that a user's own `catch`
/// does not turn it into an error.
struct Skip {
  std::string reason;
};

enum class Role { input, output, in_place, scratch, persistent, barrier };

template <>
struct Names<Role> {
  static constexpr auto what = "role";
  static constexpr auto all = name_list("input", "output", "in-place buffer", "scratch buffer",
                                        "persistent buffer", "barrier");
};

constexpr bool comes_from_library(MemoryKind kind) { return kind >= MemoryKind::library; }
constexpr bool rotates(Role role) { return role <= Role::in_place; }
constexpr bool is_filled(Role role) { return role == Role::input || role == Role::in_place; }
constexpr bool is_result(Role role) { return role == Role::output || role == Role::in_place; }

struct DeclaredBuffer {
  Buffer whole;
  Role role;
  Shape shape;
  MemoryKind kind = MemoryKind::local;
  /// Of a barrier: the split that it counts in, once a step has passed it.
  std::optional<std::size_t> barrier_group = {};
  std::vector<std::byte> content = {};
  Setup::Fill timed_fill = {};
  Setup::Fill check_fill = {};
  /// A fill asks for its key, so what it holds may follow from the seeded data.
  bool is_keyed = false;
  /// The most elements that any rank declares for it.
  std::size_t largest_count = 0;

  bool is_peer_visible() const { return kind == MemoryKind::peer; }
};

/// This rank's part of one split of the world.
struct DeclaredGroup {
  /// Its place in `Declarations::groups`.
  std::size_t split;
  int index;
  int count;
  std::vector<int> ranks = {};
  int rank = 0;
  /// Its ranks reach into each other's buffers.
  bool has_peers = false;

  int size() const { return static_cast<int>(ranks.size()); }
};

struct IdenticalBuffer {
  Buffer buffer;
  std::size_t group = 0;
};

struct Expectation {
  Buffer buffer;
  std::optional<Tolerance> tolerance;
  /// Either this, for so many elements, or `elements`.
  Setup::Element element = {};
  std::size_t samples = SIZE_MAX;
  Setup::Elements elements = {};
};

struct KernelCheck {
  Setup::CheckKernels kernels;
  Buffer mismatches;
  std::optional<Buffer> subject = {};
};

struct Declarations {
  int rank = 0;
  int world_size = 0;
  std::uint64_t seed = 0;
  /// Differs between the worlds of --split, so that what strays from one to another shows.
  std::uint64_t input_seed = 0;
  std::vector<Place> places;
  unsigned sm_count = 1;
  std::function<LoadedKernel&(const KernelSpec&)> load_kernel;

  /// The world comes first.
  std::deque<DeclaredGroup> groups;
  std::vector<DeclaredBuffer> buffers;
  std::vector<Expectation> expectations;
  std::vector<IdenticalBuffer> identical;
  std::vector<KernelCheck> kernel_checks;

  Buffer declare(Role role, DataType type, const Shape& shape);
  /// `colors` is by rank.
  Group declare_group(const std::vector<int>& colors);
  std::size_t index_of(Group group) const;
  Inputs inputs(int round, std::size_t slot) const;
  /// Inputs for recording hooks before the ranks have agreed on the buffers. `keyed` receives the
  /// buffers whose keys are asked for.
  Inputs rehearsal_inputs(int round, std::vector<std::size_t>* keyed = nullptr) const;

  bool is_checked(Buffer buffer) const;
  /// "output 0 (bf16[4, 256])": buffers of one role are numbered as they were declared.
  std::string describe(Buffer buffer) const;
  /// "[2, 17]": an element of a buffer or a slice, in the shape of the whole.
  std::string describe_index(Buffer buffer, std::size_t index) const;
};

/// "[2, 17]"
std::string index_in_shape(std::size_t index, std::vector<std::size_t> shape);

}  // namespace ranksweep
