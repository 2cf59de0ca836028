#include "collectives/cuda/tuning_log.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/errors.hpp"
#include "core/process.hpp"
#include "core/text.hpp"

namespace ranksweep {
namespace {

/// Up to 2.23, the log has numbers.
std::string named(const std::string& word, std::span<const char* const> names) {
  const auto number = parse_integer(word);
  return number && *number >= 0 && *number < std::ssize(names) ? names[std::size_t(*number)] : word;
}

std::string choice_in(std::string_view line) {
  constexpr std::string_view arrow = " Bytes -> ";
  constexpr std::array algorithms{"TREE",      "RING", "COLLNET_DIRECT", "COLLNET_CHAIN", "NVLS",
                                  "NVLS_TREE", "PAT"};
  constexpr std::array protocols{"LL", "LL128", "SIMPLE"};
  const std::size_t at = line.find(arrow);
  if (at == std::string_view::npos) return "";
  const std::string_view rest = line.substr(at + arrow.size());
  const std::vector<std::string> words = split(rest, ' ');
  if (words.size() >= 2 && words[0] == "Kernel") return "symmetric " + words[1];
  if (words.size() < 4 || words[0] != "Algo") return std::string(rest);
  return named(words[1], algorithms) + "/" + named(words[3], protocols);
}

}  // namespace

TuningLog::TuningLog() : file_(memfd_create("nccl-log", MFD_CLOEXEC)) {
  if (file_ < 0) throw_file_error("create", "NCCL's log");
}

void TuningLog::offer() const {
  setenv("NCCL_DEBUG", "INFO", 1);
  setenv("NCCL_DEBUG_SUBSYS", "TUNING", 1);
  setenv("NCCL_DEBUG_FILE", fmt::format("/proc/self/fd/{}", file_).c_str(), 1);
}

TuningLog* TuningLog::of(const std::string& library_path) {
  static const bool is_users = variable("NCCL_DEBUG") || variable("NCCL_DEBUG_FILE");
  if (is_users) return nullptr;
  // One for each copy, since NCCL empties the file that it opens.
  static std::map<std::string, TuningLog> logs;
  if (!logs.contains(library_path)) logs.emplace(library_path, TuningLog());
  return &logs.at(library_path);
}

std::string TuningLog::take_new_text() {
  const long end = lseek(file_, 0, SEEK_END);
  std::string text(static_cast<std::size_t>(end - read_to_), '\0');
  if (pread(file_, text.data(), text.size(), read_to_) != std::ssize(text)) return "";
  // A long sweep would otherwise keep all of it in memory.
  fallocate(file_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, read_to_ = end);
  return text;
}

std::string algorithms_in(std::string_view log) {
  std::vector<std::string> choices;
  for (const std::string& line : split(log, '\n')) {
    std::string choice = choice_in(line);
    if (!choice.empty() && std::ranges::count(choices, choice) == 0)
      choices.push_back(std::move(choice));
  }
  return join(choices);
}

}  // namespace ranksweep
