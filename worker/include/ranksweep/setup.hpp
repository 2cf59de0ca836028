#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <ranksweep/case.hpp>
#include <ranksweep/inputs.hpp>
#include <ranksweep/memory_kind.hpp>
#include <ranksweep/step.hpp>

namespace ranksweep {

struct Declarations;

/// An element passes if |got - expected| <= absolute + relative * |expected|.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

using KernelChoice = std::function<KernelSpec(const Case&)>;

/// Declares what a variant needs for one case, on one rank. It cannot communicate, so it may
/// throw or skip on any rank. All ranks declare the same buffers, though their sizes may differ.
class Setup : public Case {
 public:
  Setup(Case what, Declarations& declarations)
      : Case(std::move(what)), declarations_(declarations) {}

  int rank() const;
  int local_rank() const;
  int host_index() const;
  /// The value of --seed.
  std::uint64_t seed() const;
  /// The same on all ranks: the fewest SMs that any has. Ranks that share a GPU divide its SMs.
  /// 1 on host.
  unsigned sm_count() const;

  [[noreturn]] void skip(const std::string& reason) const;

  // Each of these splits the world, and returns this rank's group. All ranks declare the same.
  /// Ranks of one colour are a group. Each rank asks `color` about every rank.
  Group split(const std::function<int(const Place&)>& color);
  /// Each rank is in exactly one of the lists, which rise.
  Group split(const std::vector<std::vector<int>>& groups);
  Group split_by_host();
  /// The ranks of one local rank.
  Group split_by_rail();

  // With a cold cache, each call gets a fresh copy of these three kinds.
  /// Seeded normal data, which calls only read.
  Buffer input(DataType type, const Shape& shape);
  /// Poisoned before each check.
  Buffer output(DataType type, const Shape& shape);
  /// An input that a call overwrites. It is filled again, untimed, before each replay.
  Buffer in_place(DataType type, const Shape& shape);

  // Of these there is one copy.
  /// Holds nothing from one call to the next.
  Buffer scratch(DataType type, const Shape& shape);
  /// Starts as zeros and keeps what calls write.
  Buffer persistent(DataType type, const Shape& shape);
  /// Starts as `content` and keeps what calls write.
  template <typename T>
  Buffer persistent(const std::vector<T>& content) {
    return persistent_from(data_type_of<T>(), std::as_bytes(std::span(content)));
  }
  /// For `sync_peers` and `await_peers`; a kernel receives a `ranksweep::device::Barrier`.
  PeerBuffers barrier();
  PeerBuffers barrier(Group group);

  template <typename T>
  Buffer input(const Shape& shape) {
    return input(data_type_of<T>(), shape);
  }
  template <typename T>
  Buffer output(const Shape& shape) {
    return output(data_type_of<T>(), shape);
  }
  template <typename T>
  Buffer in_place(const Shape& shape) {
    return in_place(data_type_of<T>(), shape);
  }
  template <typename T>
  Buffer scratch(const Shape& shape) {
    return scratch(data_type_of<T>(), shape);
  }

  /// Puts all of a buffer in one of NCCL's kinds of memory, where no peer kernel can reach it. The
  /// row is skipped where the library lacks that kind.
  void keep_in(Buffer buffer, MemoryKind kind);

  /// The benchmark or the variant must have been registered with this kernel.
  Kernel kernel(const KernelChoice& choice);

  using Fill = std::function<void(Step&, const Inputs&)>;
  /// Fills an input with `fill` instead of normal data: always, or for the checks alone.
  void fill(Buffer input, Fill fill);
  void fill_for_checks(Buffer input, Fill fill);

  // What a buffer must hold after a replay. Without a tolerance, integers must be exact, and
  // floating types get the rounding of a reduction over the ranks, at the expected values' scale.
  using Element = std::function<double(const Inputs&, std::size_t index)>;
  void expect(Buffer buffer, Element element, std::optional<Tolerance> tolerance = {});
  /// For a large buffer: `samples` of its elements, both ends among them, and other ones each time.
  void expect_sampled(Buffer buffer, std::size_t samples, Element element,
                      std::optional<Tolerance> tolerance = {});
  using Elements = std::function<std::vector<double>(const Inputs&)>;
  void expect_all(Buffer buffer, Elements elements, std::optional<Tolerance> tolerance = {});
  /// The same bits on every rank, or on those of each group.
  void expect_identical(Buffer buffer);
  void expect_identical(Buffer buffer, Group group);
  /// Checks on the device. Kernels receive `mismatches` as a `ranksweep::device::Mismatches*`.
  using CheckKernels = std::function<void(Step&, const Inputs&, Buffer mismatches)>;
  void check(CheckKernels kernels);
  /// The same, for kernels whose indices are those of `subject`, which messages can then name.
  void check(Buffer subject, CheckKernels kernels);

 private:
  Buffer persistent_from(DataType type, std::span<const std::byte> content);

  Declarations& declarations_;
};

}  // namespace ranksweep
