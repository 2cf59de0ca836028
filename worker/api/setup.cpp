#include <ranksweep/setup.hpp>

#include <cmath>

#include <ranksweep/device/mismatches.h>
#include <ranksweep/device/peers.h>

#include "core/errors.hpp"
#include "worker/api/declarations.hpp"

namespace ranksweep {
namespace {

Tolerance default_tolerance(DataType type, int world_size) {
  if (!is_floating(type)) return {};
  const double least = type == DataType::fp64 ? 1e-12 : 1e-5;
  const double error = std::max(least, 2 * epsilon(type) * std::sqrt(world_size));
  return {error, error};
}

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

Buffer Declarations::declare(Role role, DataType type, const Shape& shape) {
  // In floating point, so that an absurd shape cannot wrap round to a small one.
  double count = 1;
  for (const std::size_t dimension : shape.dimensions) count *= static_cast<double>(dimension);
  if (count > 0x1p50) throw Skip{fmt::format("needs a buffer of {:g} elements", count)};
  const Buffer whole(buffers.size(), type, static_cast<std::size_t>(count));
  buffers.push_back({whole, role, shape});
  return whole;
}

int Setup::rank() const { return declarations_.rank; }
std::uint64_t Setup::seed() const { return declarations_.seed; }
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
  const auto each = [buffer, element = std::move(element)](const Inputs& inputs) {
    std::vector<double> elements(buffer.count());
    for (std::size_t i = 0; i < elements.size(); ++i) elements[i] = element(inputs, i);
    return elements;
  };
  expect_all(buffer, each, tolerance);
}

void Setup::expect_all(Buffer buffer, Elements elements, std::optional<Tolerance> tolerance) {
  declarations_.expectations.push_back(
      {buffer, std::move(elements),
       tolerance.value_or(default_tolerance(buffer.type(), world_size()))});
}

void Setup::expect_identical(Buffer buffer) { declarations_.identical.push_back(buffer); }

void Setup::check(CheckKernels kernels) {
  declarations_.kernel_checks.push_back(
      {std::move(kernels), scratch(DataType::uint8, sizeof(device::Mismatches))});
}

}  // namespace ranksweep
