#include "worker/protocol/observations.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "core/process.hpp"
#include "core/warnings.hpp"

namespace ranksweep {
namespace {

bool spans_hosts(const Rank& rank, const RankGroup& group) {
  const auto host_of = [&](int member) { return rank.placement().hosts[std::size_t(member)]; };
  return std::ranges::any_of(
      group.ranks, [&](int member) { return host_of(member) != host_of(group.ranks.front()); });
}

/// Two copies of NCCL in a process share one network plugin, and some plugins start only once. The
/// second copy then takes another network without a warning.
std::string why_networks_differ(RecordedRun& run) {
  Rank& rank = run.rank();
  constexpr const char* symbol = "ncclGetVersion";
  if (run.library().symbol(symbol) == rank.library().symbol(symbol)) return "";
  const std::string& first = rank.groups().communicator(rank.world(), rank.library()).facts.network;
  const Bindings& bindings = run.resources().bindings();
  for (std::size_t split = 0; split < bindings.groups.size(); ++split) {
    const CommunicatorFacts& second = bindings.communicators[split]->facts;
    if (second.nodes ? *second.nodes == 1 : !spans_hosts(rank, *bindings.groups[split])) continue;
    constexpr const char* remedy =
        "compare them with `ab --new '--nccl-lib PATH'`, which runs each in separate jobs";
    if (first.empty() || second.network.empty()) {
      return fmt::format(
          "a second NCCL may lose the network plugin to the first, and the log that would tell is "
          "not ranksweep's; unset NCCL_DEBUG and NCCL_DEBUG_FILE, or {}",
          remedy);
    }
    if (first != second.network) {
      return fmt::format("this NCCL uses the network {}, but the first in the process uses {}; {}",
                         second.network, first, remedy);
    }
  }
  return "";
}

/// Collective. Empty if nothing is known to stand in the way.
std::string why_not_symmetric(VariantRun& run) {
  Rank& rank = run.rank();
  const RankGroup& group = run.timed_group();
  const CommunicatorFacts& facts = rank.groups().communicator(group, run.library()).facts;
  std::string cause;
  for (const char* name : {"NCCL_WIN_ENABLE", "NCCL_CUMEM_ENABLE"}) {
    if (variable(name) == "0") cause = fmt::format("{} is 0", name);
  }
  if (facts.lacks_peer_access) cause = "some of the GPUs have no peer access to each other";
  if (spans_hosts(rank, group) && facts.nodes != 1) {
    cause = facts.nodes ? "the ranks are on several hosts that NVLink does not join"
                        : "the ranks are on several hosts, which NVLink is not known to join";
  } else if (facts.nodes > 1) {
    cause = "NCCL takes the ranks to be on several hosts, as it does when they share a GPU";
  }
  return rank.control().first_of(cause);
}

/// The collectives of this rank's call within that split, if NCCL_PROTO turns LL128 on for them.
std::vector<Collective> with_forced_ll128(const RecordedRun& run, std::size_t split) {
  std::vector<Collective> found;
  if (!run.resources().bindings().communicators[split]->facts.forces_ll128) return found;
  for (const Operation& operation : run.variant().call) {
    const auto* made = std::get_if<CollectiveOperation>(&operation.what);
    if (made != nullptr && operation.group == split && made->call.world_size > 1 &&
        find_menu(Backend::cuda, made->call.collective) != nullptr)
      found.push_back(made->call.collective);
  }
  return found;
}

std::string why_ll128_is_unsafe(const std::vector<Collective>& collectives,
                                const CommunicatorFacts& forced, const CommunicatorFacts& usual) {
  if (!forced.ll128_algorithms || !usual.ll128_algorithms) {
    return "LL128 corrupts data on some hardware, and whether NCCL allows it here can be read only "
           "in graph mode, with NCCL_DEBUG and NCCL_DEBUG_FILE unset";
  }
  for (const auto& pair : *forced.ll128_algorithms) {
    if (std::ranges::count(collectives, pair.first) == 0 || usual.ll128_algorithms->contains(pair))
      continue;
    return fmt::format(
        "NCCL disables {}/LL128 for {} on this hardware, where it may corrupt data although the "
        "checks pass",
        pair.second, to_string(pair.first));
  }
  return "";
}

/// Collective. NCCL_PROTO overrides NCCL's test of the links, so it takes a communicator made
/// without that variable to learn the outcome of the test.
std::string why_ll128_is_unsafe(RecordedRun& run) {
  Rank& rank = run.rank();
  const Bindings& bindings = run.resources().bindings();
  std::string reason;
  for (std::size_t split = 0; split < bindings.groups.size(); ++split) {
    const std::vector<Collective> collectives = with_forced_ll128(run, split);
    if (rank.control().all(collectives.empty())) continue;
    const RankGroup& group = *bindings.groups[split];
    const CommunicatorFacts& forced = bindings.communicators[split]->facts;
    CommunicatorFacts usual;
    if (!rank.control().all(!forced.ll128_algorithms)) {
      Library& library = rank.library({.path = run.spec().library.path});
      usual = rank.groups().communicator(group, library, Library::Tuning::library).facts;
    }
    if (reason.empty() && group.control.is_root() && !collectives.empty())
      reason = why_ll128_is_unsafe(collectives, forced, usual);
  }
  return rank.control().first_of(reason);
}

bool calls_library(const Operation& operation) {
  return std::holds_alternative<CollectiveOperation>(operation.what) ||
         std::holds_alternative<ExchangeOperation>(operation.what);
}

/// Whether two operations on different communicators can run at the same time.
bool overlaps_communicators(const std::vector<Operation>& operations, const Bindings& bindings) {
  std::vector<const Operation*> calls;
  // By stream: the calls that its next operation comes after.
  std::map<std::size_t, std::set<const Operation*>> awaited;
  for (const Operation& operation : operations) {
    std::set<const Operation*>& before = awaited[operation.stream];
    if (const auto* follow = std::get_if<FollowOperation>(&operation.what))
      before.insert(awaited[follow->stream].begin(), awaited[follow->stream].end());
    if (!calls_library(operation) || bindings.groups[operation.group]->ranks.size() == 1) continue;
    for (const Operation* other : calls) {
      if (!before.contains(other) &&
          bindings.communicators[other->group] != bindings.communicators[operation.group])
        return true;
    }
    calls.push_back(&operation);
    before.insert(&operation);
  }
  return false;
}

bool has_fallen_back_to_sockets(RecordedRun& run) {
  if (lower_case(variable("NCCL_NET").value_or("")) == "socket" ||
      variable("NCCL_IB_DISABLE") == "1")
    return false;
  const Bindings& bindings = run.resources().bindings();
  return std::ranges::any_of(run.variant().call, [&](const Operation& operation) {
    if (!calls_library(operation)) return false;
    const CommunicatorFacts& facts = bindings.communicators[operation.group]->facts;
    return facts.network == "Socket" && facts.nodes != 1 &&
           spans_hosts(run.rank(), *bindings.groups[operation.group]);
  });
}

/// Once it has made a communicator, NCCL has copied its configuration files to the environment.
bool orders_its_communicators(const Library& nccl) {
  constexpr int first_version = 22600;
  int version = 0;
  reinterpret_cast<int (*)(int*)>(nccl.symbol("ncclGetVersion"))(&version);
  return version >= first_version &&
         parse_integer(variable("NCCL_LAUNCH_ORDER_IMPLICIT").value_or("")).value_or(0) != 0;
}

}  // namespace

void check_nccl_conditions(RecordedRun& run) {
  if (!run.rank().placement().gpu) return;
  if (std::string reason = run.rank().control().first_of(why_networks_differ(run)); !reason.empty())
    return run.set_status({Status::skipped, std::move(reason)});

  // Before the window is registered: from 2.29, that may start a thread which slows other variants.
  if (run.spec().is_optional && run.traits().uses_windows) {
    if (const std::string cause = why_not_symmetric(run); !cause.empty())
      return run.set_status({Status::skipped, cause + "; it runs here only if --variant names it"});
  }
  if (const std::string reason = why_ll128_is_unsafe(run); !reason.empty()) {
    if (run.spec().is_optional && !run.spec().library.algorithm.empty())
      return run.set_status({Status::skipped, reason});
    run.report.warn(make_warning("unsafe_ll128", reason));
  }
  if (has_fallen_back_to_sockets(run))
    run.findings.warnings.push_back(make_warning("nccl_sockets"));
  if (overlaps_communicators(run.variant().call, run.resources().bindings()) &&
      !orders_its_communicators(run.library())) {
    run.findings.warnings.push_back(make_warning("concurrent_communicators"));
  }
}

void warn_unless_symmetric(VariantRun& run) {
  if (!run.traits().uses_windows) return;
  const std::string cause = why_not_symmetric(run);
  const std::string& ran = run.report.algorithm;
  if (ran.find("symmetric") != std::string::npos || ran.find("copy engine") != std::string::npos)
    return;
  if (ran.empty() && cause.empty()) return;
  run.report.warn(make_warning(
      "not_symmetric",
      fmt::format("NCCL took the windows but {} no symmetric kernel: {}",
                  ran.empty() ? "may have run" : "ran",
                  cause.empty() ? "it has none for this call, or prefers another" : cause)));
}

}  // namespace ranksweep
