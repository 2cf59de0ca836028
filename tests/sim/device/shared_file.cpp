#include "tests/sim/device/shared_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/sim/device/failure.hpp"

namespace sim {

SharedFile SharedFile::create() {
  const int descriptor = memfd_create("simulated-gpu", MFD_CLOEXEC);
  require(descriptor >= 0, CUDA_ERROR_OPERATING_SYSTEM, "memfd_create failed");
  return {getpid(), descriptor};
}

bool SharedFile::is_mine() const { return pid == getpid(); }

void SharedFile::resize(std::size_t bytes) const {
  require(ftruncate(descriptor, static_cast<off_t>(bytes)) == 0, CUDA_ERROR_OUT_OF_MEMORY,
          "cannot grow a memfd");
}

void SharedFile::discard(std::size_t offset, std::size_t bytes) const {
  fallocate(descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(bytes));
}

std::byte* SharedFile::map(std::size_t offset, std::size_t bytes) const {
  const auto path = fmt::format("/proc/{}/fd/{}", pid, descriptor);
  const int opened = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (opened < 0) throw Failure(CUDA_ERROR_MAP_FAILED, "cannot open " + path);
  void* data =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, opened, static_cast<off_t>(offset));
  close(opened);
  require(data != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY, "cannot map a memfd");
  return static_cast<std::byte*>(data);
}

}  // namespace sim
