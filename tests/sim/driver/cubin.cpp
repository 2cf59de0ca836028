#include "tests/sim/driver/cubin.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <string_view>

#include "tests/sim/device/failure.hpp"

namespace sim {
namespace {

// The image need not be aligned.
template <class T>
T read_record(const char* at) {
  T record;
  std::memcpy(&record, at, sizeof record);
  return record;
}

}  // namespace

bool is_elf(const char* image) { return std::strncmp(image, ELFMAG, SELFMAG) == 0; }

int cubin_architecture(const char* image) {
  const auto header = read_record<Elf64_Ehdr>(image);
  return static_cast<int>(header.e_flags >> (header.e_ident[EI_ABIVERSION] < 8 ? 0 : 8) & 0xff);
}

std::string embedded_ptx(const char* image) {
  const auto header = read_record<Elf64_Ehdr>(image);
  require(header.e_machine == EM_CUDA, CUDA_ERROR_INVALID_IMAGE, "the image is not a cubin");
  const auto section = [&](std::size_t index) {
    return read_record<Elf64_Shdr>(image + header.e_shoff + index * header.e_shentsize);
  };
  const char* names = image + section(header.e_shstrndx).sh_offset;
  for (std::size_t index = 0; index < header.e_shnum; ++index) {
    const auto entry = section(index);
    // The linker adds a number to the name.
    if (!std::string_view(names + entry.sh_name).starts_with(".nv_debug_ptx_txt")) continue;
    std::string text(image + entry.sh_offset, entry.sh_size);
    std::replace(text.begin(), text.end(), '\0', '\n');
    return text;
  }
  return {};
}

}  // namespace sim
