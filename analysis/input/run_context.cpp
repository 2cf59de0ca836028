// Reads what a log says around its tables: variables, NCCL's reports, and the hosts in errors.
#include <algorithm>

#include "analysis/input/readers.hpp"

namespace ranksweep {
namespace {

/// The last word of what stands before `marker`.
std::string_view word_before(std::string_view text, std::string_view marker) {
  const std::size_t end = text.find(marker);
  if (end == std::string_view::npos) return {};
  text = text.substr(0, end);
  return text.substr(text.find_last_of(" \t:") + 1);
}

}  // namespace

void EchoedVariables::read(std::string_view text) {
  constexpr std::size_t most_variables = 200;
  constexpr std::size_t longest_value = 200;
  if (!contains(text, "=")) return;
  text = trim(text.substr(std::min(text.find_first_not_of('+'), text.size())));
  const bool is_command =
      contains(text, "mpirun") || contains(text, "srun") || contains(text, "_perf");
  TextByName& kept = is_command ? of_command_ : exported_;
  for (std::size_t at = 0; (at = text.find('=', at + 1)) != std::string_view::npos;) {
    const std::size_t start = text.find_last_of(" \t'\",=", at - 1) + 1;
    const std::string_view name = text.substr(start, at - start);
    // Other lines may quote a variable as advice.
    if (!is_command && start > 0 && !text.starts_with("export ")) return;
    if (!can_be_host(name) || !bears_on_results(name) || kept.size() >= most_variables) continue;
    std::string_view value = text.substr(at + 1, longest_value);
    const bool opens_quote = value.starts_with('\'') || value.starts_with('"');
    const bool is_in_quote = start > 0 && (text[start - 1] == '\'' || text[start - 1] == '"');
    value.remove_prefix(opens_quote ? 1 : 0);
    kept[std::string(name)] =
        value.substr(0, value.find_first_of(opens_quote || is_in_quote ? "'\"" : " \t"));
  }
}

TextByName EchoedVariables::take_for_run() {
  TextByName all = std::exchange(of_command_, {});
  all.insert(exported_.begin(), exported_.end());
  return all;
}

void read_nccl_report(std::string_view text, RunContext& context) {
  constexpr std::size_t most_reports = 200;
  text = text_after(text, "NCCL INFO ").substr(0, 200);
  if (text.starts_with("Using network ")) {
    // One rank on sockets slows them all.
    std::string& network = context.reported["network"];
    if (network != "Socket") network = text_after(text, "network ");
  } else if (const auto name = word_before(text, " set by environment to ");
             name.starts_with("NCCL_") && context.reported.size() < most_reports) {
    std::string_view value = text_after(text, " set by environment to ");
    value.remove_suffix(value.ends_with('.') ? 1 : 0);
    // Hosts may differ, and the order of their lines is chance.
    std::string& kept = context.reported[std::string(name)];
    kept = std::max(kept, std::string(value));
  }
}

void read_node_of_pod(std::string_view text, TextByName& nodes) {
  const std::string_view pod = word_before(text, " is on node ");
  const std::string_view node = word_after(text, " is on node ");
  if (pod == word_after(text, "Pod ") && can_be_host(pod) && can_be_host(node))
    nodes[std::string(pod)] = node;
}

bool read_failed_host(std::string_view text, RunContext& context) {
  if (!contains(text, ":") && !contains(text, "exited on signal")) return false;
  const auto keep = [&](std::string_view host, bool is_victim, bool is_local) {
    host.remove_suffix(host.ends_with(':') ? 1 : 0);
    if (!can_be_host(host)) return false;
    // A launcher goes on to list the tasks that the first error ended.
    if (context.is_local_failure && !is_local) return true;
    if (is_local && !std::exchange(context.is_local_failure, true)) context.failed_hosts.clear();
    (is_victim ? context.stopped_hosts : context.failed_hosts).emplace(host);
    return true;
  };
  if (contains(text, ": Test CUDA failure"))
    return keep(word_before(text, ": Test CUDA failure"), false, true);
  if (contains(text, ": Test NCCL failure"))
    return keep(word_before(text, ": Test NCCL failure"), contains(text, "remote process"), false);
  if (contains(text, ": Test failure") && contains(text, " pid "))
    return keep(word_before(text, " pid "), true, false);
  if (keep(word_after(text, "cuda back end: no GPU on "), false, true)) return true;
  if (keep(word_after(text, "ranksweep: no NCCL on "), false, true)) return true;
  if (keep(word_after(text, "error: Node failure on "), false, true)) return true;
  if (contains(text, "srun: error: ") && contains(text, ": task")) {
    return keep(word_after(text, "srun: error: "),
                contains(text, "Terminated") || contains(text, "Killed"), false);
  }
  if (contains(text, "exited on signal")) return keep(word_after(text, " on node "), false, false);
  return keep(word_after(text, "ssh: connect to host "), false, true) ||
         keep(word_after(text, "ssh: Could not resolve hostname "), false, true);
}

bool reports_missing_program(std::string_view text) {
  constexpr auto phrases = name_list("error: execve()", "Exited with exit code 127",
                                     "unable to find the specified executable",
                                     "unable to launch the specified application");
  return std::ranges::any_of(phrases, [&](auto phrase) { return contains(text, phrase); });
}

std::optional<AnnouncedSizes> AnnouncedSizes::from_header(std::string_view text) {
  const std::string_view step = word_after(text, "step: ");
  const auto largest = parse_real(word_after(text, "maxBytes "));
  const auto amount = parse_real(step.substr(0, step.find('(')));
  if (!largest || !amount) return std::nullopt;
  return AnnouncedSizes{*largest, *amount, contains(step, "factor")};
}

bool AnnouncedSizes::has_sizes_after(double size) const {
  // A printed size may have been rounded down for the number of ranks.
  return size == 0 ||
         (is_factor ? size * step <= largest && size < 0.99 * largest : size + step <= largest);
}

}  // namespace ranksweep
