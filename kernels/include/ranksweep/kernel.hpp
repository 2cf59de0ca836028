#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <ranksweep/value.hpp>

namespace ranksweep {

/// A kernel that is compiled before any rank starts.
struct KernelSpec {
  /// NAME, for NAME.cu on CUDA and NAME.cpp on host. A NAME that ends in .cubin or .ptx is itself
  /// the file on CUDA, and may be an absolute path.
  std::string source;
  /// An `extern "C"` function in that file.
  std::string entry;
  /// Preprocessor defines. A cubin or PTX takes none.
  Params defines = {};
  /// For NVRTC, or on host the C++ compiler, one word each. A cubin or PTX takes none.
  std::vector<std::string> options = {};
};

struct Extent {
  unsigned x = 1;
  unsigned y = 1;
  unsigned z = 1;

  std::size_t count() const { return std::size_t{x} * y * z; }
};

/// The shape of a CUDA launch. A host kernel is called once, whatever the grid.
struct Grid {
  Extent blocks = {};
  Extent threads = {};
  unsigned shared_bytes = 0;
  /// The blocks in a cluster; they divide `blocks`. More than one needs sm_90.
  Extent cluster = {};
  /// All blocks are resident at once, and may use `this_grid().sync()`.
  bool cooperative = false;
  /// Programmatic dependent launch: the kernel may start before the one before it has ended, and
  /// must call `await_previous_kernel`. Needs sm_90.
  bool programmatic = false;
};

/// One thread for each of `count` items, in at most `max_blocks` blocks.
inline Grid cover(std::size_t count, unsigned threads = 256, unsigned max_blocks = 0x7fffffff) {
  const std::size_t blocks =
      std::clamp<std::size_t>((count + threads - 1) / threads, 1, max_blocks);
  return {.blocks = {static_cast<unsigned>(blocks)}, .threads = {threads}};
}

namespace detail {
/// For the code that CMake generates from the KERNELS of a target.
bool embed_kernel_source(std::string_view name, std::string_view text);
}  // namespace detail

}  // namespace ranksweep
