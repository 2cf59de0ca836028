#include "worker/api/declarations.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace ranksweep {

Buffer Declarations::declare(Role role, DataType type, const Shape& shape) {
  // In floating point, so that an absurd shape cannot wrap round to a small one.
  double count = 1;
  for (const std::size_t dimension : shape.dimensions) count *= static_cast<double>(dimension);
  if (count > 0x1p50) throw Skip{fmt::format("needs a buffer of {:g} elements", count)};
  const Buffer whole(buffers.size(), type, static_cast<std::size_t>(count));
  buffers.push_back({whole, role, shape});
  return whole;
}

Inputs Declarations::inputs(int round, std::size_t slot) const {
  Inputs inputs(input_seed, rank, world_size, round, slot);
  inputs.declarations_ = this;
  return inputs;
}

Inputs Declarations::rehearsal_inputs(int round, std::vector<std::size_t>* keyed) const {
  Inputs inputs(input_seed, rank, world_size, round, 0);
  inputs.keyed_ = keyed;
  return inputs;
}

bool Declarations::is_checked(Buffer buffer) const {
  const auto is_it = [&](const std::optional<Buffer>& other) {
    return other && other->index() == buffer.index();
  };
  return std::ranges::any_of(expectations, is_it, &Expectation::buffer) ||
         std::ranges::any_of(kernel_checks, is_it, &KernelCheck::subject) ||
         std::ranges::any_of(identical, is_it, &IdenticalBuffer::buffer);
}

std::string Declarations::describe(Buffer buffer) const {
  const DeclaredBuffer& declared = buffers.at(buffer.index());
  const auto number = std::count_if(buffers.data(), &declared, [&](const DeclaredBuffer& earlier) {
    const auto is_its = [&](const KernelCheck& check) {
      return check.mismatches.index() == earlier.whole.index();
    };
    return earlier.role == declared.role && std::ranges::none_of(kernel_checks, is_its);
  });
  return fmt::format("{} {} ({}[{}])", name_of(declared.role), number, to_string(buffer.type()),
                     fmt::join(declared.shape.dimensions, ", "));
}

std::string Declarations::describe_index(Buffer buffer, std::size_t index) const {
  return index_in_shape(index + buffer.offset(), buffers.at(buffer.index()).shape.dimensions);
}

std::string index_in_shape(std::size_t index, std::vector<std::size_t> shape) {
  if (shape.size() < 2) return std::to_string(index);
  for (auto dimension = shape.rbegin(); dimension != shape.rend(); ++dimension) {
    index /= std::exchange(*dimension, index % *dimension);
  }
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

}  // namespace ranksweep
