#include "collectives/cuda/nccl_log.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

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
  if (line.find("[Copy Engine]") < at || line.find("[Hierarchical CE]") < at) return "copy engine";
  const std::string_view rest = line.substr(at + arrow.size());
  const std::vector<std::string> words = split(rest, ' ');
  if (words.size() >= 2 && words[0] == "Kernel") return "symmetric " + words[1];
  if (words.size() < 4 || words[0] != "Algo") return std::string(rest);
  return named(words[1], algorithms) + "/" + named(words[3], protocols);
}

/// The rest of the line on which `label` first stands.
std::string after(std::string_view label, std::string_view log) {
  const std::size_t at = log.find(label);
  if (at == std::string_view::npos) return "";
  log.remove_prefix(at + label.size());
  return std::string(trim(log.substr(0, log.find('\n'))));
}

/// NCCL's table comes in blocks. Each has a line that names some algorithms, and a line for each
/// collective with "latency/bandwidth" for their three protocols. A disabled one has no bandwidth.
void read_tuning_table(std::string_view log, CommunicatorFacts& facts) {
  static const std::map<std::string, Collective> collectives{
      {"Broadcast", Collective::broadcast},
      {"Reduce", Collective::reduce},
      {"AllGather", Collective::all_gather},
      {"ReduceScatter", Collective::reduce_scatter},
      {"AllReduce", Collective::all_reduce}};
  std::vector<std::string> algorithms;
  for (const std::string& line : split(log, '\n')) {
    const std::vector<std::string> cells = split(after("NCCL INFO", line), '|');
    if (cells.size() < 2) continue;
    if (cells.front() == "Algorithm") algorithms.assign(cells.begin() + 1, cells.end() - 1);
    if (!collectives.contains(cells.front()) || cells.size() != 3 * algorithms.size() + 2) continue;
    if (!facts.ll128_algorithms) facts.ll128_algorithms.emplace();
    for (std::size_t i = 0; i < algorithms.size(); ++i) {
      if (parse_real(after("/", cells[3 * i + 2])).value_or(0) > 0)
        facts.ll128_algorithms->emplace(collectives.at(cells.front()), algorithms[i]);
    }
  }
}

}  // namespace

void NcclLog::offer() const {
  setenv("NCCL_DEBUG", "INFO", 1);
  setenv("NCCL_DEBUG_SUBSYS", logging_ == NcclLogging::calls ? "INIT,TUNING" : "INIT", 1);
  setenv("NCCL_DEBUG_FILE", text_.file().path().c_str(), 1);
}

NcclLog* NcclLog::of(const std::string& library_path, NcclLogging logging) {
  static const bool is_users = variable("NCCL_DEBUG") || variable("NCCL_DEBUG_FILE");
  if (is_users || logging == NcclLogging::off) return nullptr;
  // One for each copy, since NCCL empties the file that it opens.
  static std::map<std::string, NcclLog> logs;
  return &logs.try_emplace(library_path, logging).first->second;
}

CommunicatorFacts facts_in(std::string_view log) {
  CommunicatorFacts facts;
  if (const auto nodes = parse_integer(split(after(" nNodes ", log), ' ').front()))
    facts.nodes = static_cast<int>(*nodes);
  facts.network = after("NCCL INFO Using network ", log);
  // Symmetric kernels need the second up to 2.28.3, which lacks the first.
  const std::string p2p = after(" isAllCudaP2p ", log);
  facts.lacks_peer_access = (p2p.empty() ? after(" isAllDirectP2p ", log) : p2p).starts_with('0');
  read_tuning_table(log, facts);
  return facts;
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
