#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <vector>

#include <ranksweep/data_type.hpp>
#include <ranksweep/group.hpp>

namespace ranksweep {

/// A count of elements, or the dimensions of a row-major array.
struct Shape {
  Shape(std::size_t count) : dimensions{count} {}
  Shape(std::initializer_list<std::size_t> list) : dimensions(list) {}

  std::vector<std::size_t> dimensions;
};

/// A handle to memory that the worker owns. A kernel receives it as a pointer, which is aligned
/// to 256 bytes unless the buffer is a slice.
class Buffer {
 public:
  DataType type() const { return type_; }
  std::size_t count() const { return count_; }
  std::size_t bytes() const { return count_ * size_of(type_); }

  /// `count` elements from `offset` on. Throws if they are not all there.
  Buffer slice(std::size_t offset, std::size_t count) const;

  /// Which of the set-up's buffers this is part of, and from which element on.
  std::size_t index() const { return index_; }
  std::size_t offset() const { return offset_; }

 private:
  friend struct Declarations;
  Buffer(std::size_t index, DataType type, std::size_t count)
      : index_(index), type_(type), count_(count) {}

  std::size_t index_;
  DataType type_;
  std::size_t count_;
  std::size_t offset_ = 0;
};

/// A buffer on all ranks of a group. A kernel receives it as a `ranksweep::device::Peers<T>`.
struct PeerBuffers {
  Buffer buffer;
  /// Absent: the group of the step that passes it.
  std::optional<Group> group = {};
};

/// Passing this to a kernel is what makes the buffer visible to the peers. Where they cannot
/// reach each other's memory, the row is skipped.
inline PeerBuffers peers(Buffer buffer) { return {buffer}; }
inline PeerBuffers peers(Buffer buffer, Group group) { return {buffer, group}; }

}  // namespace ranksweep
