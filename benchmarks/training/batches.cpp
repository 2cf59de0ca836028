#include "batches.hpp"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include <ranksweep/device/random.h>

namespace builtin {
namespace {

/// Read in pieces, since a corpus may be larger than memory.
class Corpus {
 public:
  explicit Corpus(const ranksweep::Case& what)
      : path_(what.param<std::string>("data")), length_(what.param<std::size_t>("ctx") + 1) {
    std::error_code error;
    size_ = std::filesystem::file_size(path_, error);
    if (error) refuse(error.message());
    file_.open(path_, std::ios::binary);
    if (!file_) refuse(std::generic_category().message(errno));
    if (size_ < length_) {
      refuse("it has " + std::to_string(size_) +
             " bytes, and a sequence takes ctx + 1 = " + std::to_string(length_));
    }
  }

  void read_sequence(std::uint64_t draw, std::uint8_t* to) {
    file_.seekg(static_cast<std::streamoff>(draw % (size_ - length_ + 1)));
    file_.read(reinterpret_cast<char*>(to), static_cast<std::streamsize>(length_));
    if (!file_) refuse("it could not be read to its end");
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const {
    throw std::runtime_error("cannot use '" + path_ + "' as data: " + reason);
  }

  std::string path_;
  std::size_t length_;
  std::size_t size_ = 0;
  std::ifstream file_;
};

}  // namespace

void require_usable_data(const ranksweep::Case& what) {
  if (!what.param<std::string>("data").empty()) Corpus{what};
}

std::vector<std::uint8_t> draw_sequences(const ranksweep::Setup& setup, std::size_t count) {
  const std::size_t length = setup.param<std::size_t>("ctx") + 1;
  // The complement, because the seed itself gives the weights.
  const ranksweep::device::Random random(~setup.seed(), setup.rank());
  std::vector<std::uint8_t> bytes(count * length);
  if (setup.param<std::string>("data").empty()) {
    for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = std::uint8_t(random.bits(i));
    return bytes;
  }
  Corpus corpus(setup);
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint64_t draw = std::uint64_t{random.bits(2 * i)} << 32 | random.bits(2 * i + 1);
    corpus.read_sequence(draw, &bytes[i * length]);
  }
  return bytes;
}

}  // namespace builtin
