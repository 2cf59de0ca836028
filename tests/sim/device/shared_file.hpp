#pragma once

#include <cstddef>

namespace sim {

// Names a memfd to other processes. It has no directory entry, so a killed process leaves nothing.
struct SharedFile {
  int pid;
  int descriptor;

  static SharedFile create();
  bool is_mine() const;
  void resize(std::size_t bytes) const;
  // Gives the pages back to the system; they read as zero afterwards.
  void discard(std::size_t offset, std::size_t bytes) const;
  std::byte* map(std::size_t offset, std::size_t bytes) const;
};

}  // namespace sim
