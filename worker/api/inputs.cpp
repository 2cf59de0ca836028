#include <ranksweep/inputs.hpp>

#include <array>

#include <ranksweep/device/random.h>

#include "core/hash.hpp"

namespace ranksweep {
namespace {

double input_element(const device::Random& random, Buffer buffer, std::size_t index) {
  return device::with_type(static_cast<int>(buffer.type()), [&](auto element) {
    return static_cast<double>(random.element<decltype(element)>(buffer.offset() + index));
  });
}

}  // namespace

std::uint64_t Inputs::key(Buffer buffer) const {
  const std::array<std::uint64_t, 4> parts{seed_, buffer.index(), std::uint64_t(round_), slot_};
  return short_digest({reinterpret_cast<const char*>(parts.data()), sizeof parts});
}

double Inputs::at(Buffer buffer, std::size_t index, int rank) const {
  return input_element({key(buffer), rank}, buffer, index);
}

std::vector<double> Inputs::values(Buffer buffer, int rank) const {
  const device::Random random(key(buffer), rank);
  std::vector<double> elements(buffer.count());
  for (std::size_t i = 0; i < elements.size(); ++i) elements[i] = input_element(random, buffer, i);
  return elements;
}

double Inputs::sum_over_ranks(Buffer buffer, std::size_t index) const {
  const std::uint64_t buffer_key = key(buffer);
  double sum = 0;
  for (int rank = 0; rank < world_size_; ++rank) {
    sum += input_element({buffer_key, rank}, buffer, index);
  }
  return sum;
}

}  // namespace ranksweep
