#include <ranksweep/setup.hpp>

#include <ranksweep/device/mismatches.h>
#include <ranksweep/device/peers.h>

#include "core/errors.hpp"
#include "worker/api/declarations.hpp"

namespace ranksweep {
namespace {

DeclaredBuffer& whole_input(Declarations& declarations, Buffer input) {
  DeclaredBuffer& declared = declarations.buffers.at(input.index());
  if (!is_filled(declared.role) || input.count() != declared.whole.count()) {
    throw Error("only a whole input or in-place buffer can have a fill");
  }
  return declared;
}

}  // namespace

Buffer Buffer::slice(std::size_t offset, std::size_t count) const {
  if (offset > count_ || count > count_ - offset) {
    throw Error("a slice of {} elements from {} does not fit a buffer of {}", count, offset,
                count_);
  }
  Buffer part = *this;
  part.offset_ += offset;
  part.count_ = count;
  return part;
}

int Setup::rank() const { return declarations_.rank; }
int Setup::local_rank() const { return declarations_.places.at(std::size_t(rank())).local_rank; }
int Setup::host_index() const { return declarations_.places.at(std::size_t(rank())).host_index; }
std::uint64_t Setup::seed() const { return declarations_.seed; }
unsigned Setup::sm_count() const { return declarations_.sm_count; }
void Setup::skip(const std::string& reason) const { throw Skip{reason}; }

Buffer Setup::input(DataType type, const Shape& shape) {
  return declarations_.declare(Role::input, type, shape);
}

Buffer Setup::output(DataType type, const Shape& shape) {
  return declarations_.declare(Role::output, type, shape);
}

Buffer Setup::in_place(DataType type, const Shape& shape) {
  return declarations_.declare(Role::in_place, type, shape);
}

Buffer Setup::scratch(DataType type, const Shape& shape) {
  return declarations_.declare(Role::scratch, type, shape);
}

Buffer Setup::persistent(DataType type, const Shape& shape) {
  return declarations_.declare(Role::persistent, type, shape);
}

Buffer Setup::persistent_from(DataType type, std::span<const std::byte> content) {
  const Buffer buffer = persistent(type, content.size() / size_of(type));
  declarations_.buffers.back().content.assign(content.begin(), content.end());
  return buffer;
}

PeerBuffers Setup::barrier() {
  return peers(declarations_.declare(Role::barrier, DataType::uint8, sizeof(device::BarrierState)));
}

PeerBuffers Setup::barrier(Group group) { return peers(barrier().buffer, group); }

void Setup::keep_in(Buffer buffer, MemoryKind kind) {
  if (kind == MemoryKind::peer) throw Error("a buffer gets into peer memory by `peers(buffer)`");
  declarations_.buffers.at(buffer.index()).kind = kind;
}

Kernel Setup::kernel(const KernelChoice& choice) {
  const KernelSpec spec = choice(*this);
  return {declarations_.load_kernel(spec), spec.entry};
}

void Setup::fill(Buffer input, Fill fill) {
  DeclaredBuffer& declared = whole_input(declarations_, input);
  if (!declared.check_fill) declared.check_fill = fill;
  declared.timed_fill = std::move(fill);
}

void Setup::fill_for_checks(Buffer input, Fill fill) {
  whole_input(declarations_, input).check_fill = std::move(fill);
}

void Setup::expect(Buffer buffer, Element element, std::optional<Tolerance> tolerance) {
  expect_sampled(buffer, SIZE_MAX, std::move(element), tolerance);
}

void Setup::expect_sampled(Buffer buffer, std::size_t samples, Element element,
                           std::optional<Tolerance> tolerance) {
  if (samples < 2) throw Error("expect_sampled takes at least 2 samples: one for each end");
  declarations_.expectations.push_back({buffer, tolerance, std::move(element), samples});
}

void Setup::expect_all(Buffer buffer, Elements elements, std::optional<Tolerance> tolerance) {
  declarations_.expectations.push_back(
      {.buffer = buffer, .tolerance = tolerance, .elements = std::move(elements)});
}

void Setup::expect_identical(Buffer buffer) { declarations_.identical.push_back({buffer}); }

void Setup::expect_identical(Buffer buffer, Group group) {
  declarations_.identical.push_back({buffer, declarations_.index_of(group)});
}

void Setup::check(CheckKernels kernels) {
  declarations_.kernel_checks.push_back(
      {std::move(kernels), scratch(DataType::uint8, sizeof(device::Mismatches))});
}

void Setup::check(Buffer subject, CheckKernels kernels) {
  check(std::move(kernels));
  declarations_.kernel_checks.back().subject = subject;
}

}  // namespace ranksweep
