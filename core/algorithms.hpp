#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <ranksweep/case.hpp>
#include <ranksweep/collective.hpp>

// The algorithms that NCCL and Open MPI can be told to use.
namespace ranksweep {

/// Which copy of the measured library, held to which algorithm. Empty for the run's own.
struct LibraryChoice {
  std::string path;
  std::string algorithm;

  auto operator<=>(const LibraryChoice&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct AlgorithmMenu {
  Collective collective;
  /// As the library's own settings spell the collective.
  const char* name;
  /// Open MPI numbers them from 1, in this order. NCCL's are "algorithm/protocol".
  std::vector<std::string> algorithms;
  /// In Open MPI's rules file.
  int id = 0;

  /// 0 if it has no such algorithm.
  int number_of(std::string_view algorithm) const;
};

const std::vector<AlgorithmMenu>& algorithm_menus(Backend backend);
/// Null where the library has no choice.
const AlgorithmMenu* find_menu(Backend backend, Collective collective);
/// Its usual spelling. NCCL's may lack the protocol. Throws with the valid names.
std::string parse_algorithm(Backend backend, std::string_view text);

}  // namespace ranksweep
