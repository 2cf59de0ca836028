#include "worker/protocol/vote.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "worker/resources/rank.hpp"

namespace ranksweep {

Ballot attempt(const std::function<Ballot()>& local_work) {
  try {
    return local_work();
  } catch (const Skip& skip) {
    return {Status::skipped, skip.reason};
  } catch (const std::exception& error) {
    return {Status::failed, error.what()};
  } catch (...) {
    return {Status::failed, "an exception that is no std::exception"};
  }
}

Ballot tally(const std::vector<Ballot>& by_rank) {
  static_assert(Status::ok < Status::skipped && Status::skipped < Status::wrong &&
                Status::wrong < Status::failed);
  const auto worst = std::max_element(by_rank.begin(), by_rank.end(),
                                      [](auto& a, auto& b) { return a.status < b.status; });
  std::vector<std::string> hosts;
  std::vector<int> alike;
  std::vector<int> others;
  for (int rank = 0; const Ballot& ballot : by_rank) {
    hosts.push_back(ballot.host);
    if (ballot.status == worst->status)
      (ballot.text == worst->text ? alike : others).push_back(rank);
    ++rank;
  }

  if (worst->status == Status::ok) {
    if (others.empty()) return {};
    return {Status::failed,
            fmt::format("the ranks disagree on what a call is: {} has [{}], but {} has [{}]",
                        name_ranks({0}, hosts), worst->text, name_ranks({others[0]}, hosts),
                        by_rank[static_cast<std::size_t>(others[0])].text)};
  }
  if (worst->status == Status::skipped && alike.size() == by_rank.size()) return *worst;
  std::string text = fmt::format("{}: {}", name_ranks(alike, hosts), worst->text);
  if (!others.empty()) text += fmt::format(" (also {})", name_ranks(others, hosts));
  return {worst->status, text};
}

Ballot vote(Rank& rank, const Ballot& local) {
  const std::string packed =
      fmt::format("{}{}\n{}", static_cast<int>(local.status), host_and_node(), local.text);
  std::vector<Ballot> by_rank;
  for (const std::string& ballot : rank.control().all_gather(packed)) {
    const auto text = ballot.find('\n') + 1;
    by_rank.push_back(
        {static_cast<Status>(ballot[0] - '0'), ballot.substr(text), ballot.substr(1, text - 2)});
  }
  return tally(by_rank);
}

std::string name_ranks(const std::vector<int>& ranks, const std::vector<std::string>& hosts) {
  std::vector<std::pair<std::string, std::vector<int>>> by_host;
  for (const int rank : ranks) {
    const std::string& host = hosts.at(static_cast<std::size_t>(rank));
    if (by_host.empty() || by_host.back().first != host) by_host.push_back({host, {}});
    by_host.back().second.push_back(rank);
  }
  constexpr std::size_t most_hosts = 8;
  std::vector<std::string> names;
  for (const auto& [host, there] : by_host) {
    if (names.size() == most_hosts) {
      names.push_back("ranks on " + count_of(by_host.size() - most_hosts, "more host"));
      break;
    }
    names.push_back(fmt::format("rank{} {}{}{}", there.size() > 1 ? "s" : "", format_ranges(there),
                                host.empty() ? "" : " on ", host));
  }
  return join(names, " and ");
}

}  // namespace ranksweep
