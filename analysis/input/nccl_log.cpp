#include <algorithm>

#include <fmt/format.h>

#include "analysis/input/readers.hpp"
#include "core/errors.hpp"
#include "core/nccl_programs.hpp"

namespace ranksweep {
namespace {

/// "5e-07" cut to "5" would be a wrong result; other cells show when they are cut, or stay true.
bool may_be_cut(const NcclColumns& columns, std::string_view word) {
  const bool is_difference = columns.fault == LogTable::Fault::largest_difference;
  return !is_nccl_cell(word) || (is_difference && word != "N/A" && word.size() < 5);
}

/// "...", "# [...]", "... (48 more)"
bool is_ellipsis(std::string_view text) {
  return text.size() < 40 && (contains(text, "...") || contains(text, "\xe2\x80\xa6"));
}

bool names_data_type(std::string_view word) try {
  parse_data_type(word);
  return true;
} catch (const Error&) {
  return false;
}

std::string quoted_line(const Line& line) {
  return without_secrets(line.text.substr(0, 4000)).substr(0, 500);
}

void add_to_fingerprint(RunContext& context, const Line& line) {
  context.fingerprint = 31 * context.fingerprint + std::hash<std::string_view>()(line.text);
}

}  // namespace

void RankList::add(const RankPlacement& place, std::int64_t group) {
  if (places_.try_emplace(place.rank, place).second) {
    ++group_sizes_[group];
  } else {
    repeats_ = true;
  }
}

std::vector<RankPlacement> RankList::apply_to(LogTable& table) const {
  if (empty()) return {};
  // With NCCL_TESTS_SPLIT, several communicators run side by side.
  const int size = group_sizes_.begin()->second;
  const auto same_size = [&](const auto& group) { return group.second == size; };
  if (repeats_) {
    table.why_no_world_size = "rank numbers are listed twice, so separate jobs wrote to one log";
    table.damage = "several jobs wrote it at once, and each counts as a launch";
  } else if (is_cut_ || places_.begin()->first != 0 ||
             static_cast<std::size_t>(places_.rbegin()->first) + 1 != places_.size()) {
    table.why_no_world_size = "its list of ranks has gaps";
  } else if (!std::all_of(group_sizes_.begin(), group_sizes_.end(), same_size)) {
    table.why_no_world_size = "its groups of ranks differ in size";
  } else {
    table.world_size = size;
  }
  if (group_sizes_.size() > 1) table.pattern.params.set("groups", group_sizes_.size());

  std::vector<RankPlacement> ranks;
  ranks.reserve(places_.size());
  for (const auto& entry : places_) {
    RankPlacement& place = ranks.emplace_back(entry.second);
    if (const auto node = table.context.nodes.find(place.host); node != table.context.nodes.end())
      place.node = node->second;
  }
  return ranks;
}

std::string nccl_version_text(std::int64_t code) {
  // The minor version got its second digit with 2.9.
  const std::int64_t major = code < 10'000 ? 1000 : 10'000;
  return fmt::format("{}.{}.{}", code / major, code % major / 100, code % 100);
}

void NcclLogReader::read(const Line& line) {
  static const HostNames no_hosts;
  // With NCCL_DEBUG=INFO, it is inside one of NCCL's messages.
  if (const auto version = word_after(line.text, "NCCL version ");
      !version.empty() && std::isdigit(static_cast<unsigned char>(version.front())) != 0)
    log_.note_version("nccl", version.substr(0, version.find_first_not_of("0123456789.")));
  if (log_.takes_runs()) read_context(line);
  const std::string_view text = without_nccl_message(line.text, run_ ? run_->hosts : no_hosts);
  if (run_ && run_->has_footer) {
    const Words mean = words_of(text_after(text_after(text, "Avg bus bandwidth"), ":"));
    if (mean.size() > 1 && mean[1] == "FAILED") run_->table.too_low_busbw = parse_real(mean[0]);
    if (!mean.empty()) return end_table();
  }
  if (text.empty() || (run_ && run_->table.note_failure(text) && !run_->columns)) return;
  if (read_preamble(line, text)) return;

  if (const auto footer = text_after(text, "Out of bounds values"); !footer.empty()) {
    if (!run_ || !run_->columns || run_->has_footer) return;
    add_pending_row();
    run_->table.failed = contains(footer, "FAILED");
    run_->has_rows = run_->has_footer = true;
    return;
  }
  Words words = words_of(text);
  if (const auto columns = nccl_columns(words)) {
    read_heading(line, *columns);
  } else if (!words.empty() && words.size() <= 8 && words.back().ends_with("-place")) {
    Run& run = run_at(line);
    run.names_out_of_place |= contains(text, "out-of-place");
    run.names_in_place |= contains(text, "in-place");
  } else if (run_ && run_->columns) {
    if (!run_->has_footer) read_row(line, std::move(words));
  } else if (run_ && !run_->ranks.empty() && is_ellipsis(text)) {
    run_->ranks.note_cut();
  }
}

void NcclLogReader::read_context(const Line& line) {
  if (contains(line.text, "NCCL INFO ")) {
    if (run_) read_nccl_report(line.text, run_->table.context);
    return;
  }
  read_node_of_pod(line.text, run_ && !run_->columns ? run_->table.context.nodes : next_nodes_);
  if (line.text.starts_with('#')) {
    const auto reduced = parse_real(word_after(line.text, "Reducing maxBytes to "));
    if (reduced && run_ && run_->sizes) run_->sizes->largest = *reduced;
    return;
  }
  echoed_.read(line.text);
  if (run_) add_to_fingerprint(run_->table.context, line);
  read_excuse(line);
  if (RunContext named; !read_failed_host(line.text, named) ||
                        (!run_ && has_failed_check_ && !named.is_local_failure))
    return;
  // A program may die before it prints anything of its own.
  LogTable& table = (run_ ? *run_ : run_at(line)).table;
  read_failed_host(line.text, table.context);
  if (table.failure_line.empty()) table.failure_line = quoted_line(line);
}

void NcclLogReader::read_excuse(const Line& line) {
  // A run that hangs at its start may have printed nothing when the time runs out.
  if (!run_ && contains(line.text, "DUE TO TIME LIMIT"))
    run_at(line).table.failure_line = quoted_line(line);
  // A run may have failed before it was cancelled.
  const bool is_cancelled =
      (contains(line.text, "DUE TO PREEMPTION") || contains(line.text, "DUE TO JOB REQUEUE")) &&
      (!run_ || run_->table.context.failed_hosts.empty());
  if (!is_cancelled &&
      ((run_ && (run_->has_header || run_->columns)) || !reports_missing_program(line.text)))
    return;
  std::string& excuse = (run_ ? *run_ : run_at(line)).table.context.excuse;
  if (excuse.empty()) excuse = quoted_line(line);
}

void NcclLogReader::read_heading(const Line& line, NcclColumns columns) {
  Run& run = run_at(line);
  columns.is_in_place = columns.placements == 1 && run.names_in_place && !run.names_out_of_place;
  if (columns.placements == 1 && run.names_in_place && run.names_out_of_place)
    run.table.damage = "its lines are wrapped or cut, and the in-place columns are lost";
  run.columns = columns;
  run.table.fault = columns.fault;
  run.table.has_cpu_times = columns.has_cpu_times;
}

NcclLogReader::Run& NcclLogReader::run_at(const Line& line) {
  if (run_ && run_->has_rows) end_table();
  if (!run_) {
    run_ = Run{};
    run_->table.line = line.number;
    run_->table.pattern = {{.variant = {"nccl"}, .backend = "cuda"}};
    run_->table.context.variables = echoed_.take_for_run();
    run_->table.context.nodes = std::exchange(next_nodes_, {});
  }
  return *run_;
}

bool NcclLogReader::read_preamble(const Line& line, std::string_view text) {
  // A run that died after its heading has no row to show that the next one has begun.
  const auto next_run = [&]() -> Run& {
    if (!run_) return run_at(line);
    // One that died at its start has only its errors, which the next run's footer would clear.
    const RunContext& context = run_->table.context;
    if (run_->columns || !run_->ranks.empty() ||
        (run_->has_header && !run_->table.failure_line.empty()) || !context.excuse.empty() ||
        !context.failed_hosts.empty() || !context.stopped_hosts.empty())
      end_table();
    return run_at(line);
  };
  if (const auto version = word_after(text, "nccl-tests version "); !version.empty()) {
    log_.note_version("nccl-tests", version);
    if (const auto code = parse_integer(word_after(text, "nccl-library=")))
      log_.note_version("nccl", nccl_version_text(*code));
  } else if (const auto program = word_after(text, "Collective test starting:"); !program.empty()) {
    const std::string name = benchmark_of_program(program);
    if (run_ && !run_->table.collective.empty() && run_->table.collective != name) end_table();
    next_run().table.collective = name;
  } else if (contains(text, "nThread ") && contains(text, " nGpus ")) {
    Run& run = next_run();
    run.has_header = true;
    run.sizes = AnnouncedSizes::from_header(text);
    if (parse_integer(word_after(text, " graph:")) > 0) run.table.pattern.mode = "graph";
  } else if (const auto label = text_after(text, "# ranksweep ");
             run_ && !run_->columns && !label.empty()) {
    read_label(label);
  } else {
    return read_rank(line, text);
  }
  return true;
}

bool NcclLogReader::read_rank(const Line& line, std::string_view text) {
  const auto rank = parse_integer(word_after(text, "Rank "));
  if (!rank || *rank < 0 || !std::in_range<int>(*rank)) return false;
  const std::string_view device = text_after(text, " device ");
  const std::string_view address = text_after(device, "[");
  const std::string host(word_after(text, " on "));
  if (host.empty() || !contains(address, "]")) return false;
  Run& run = run_at(line);
  run.hosts.insert(host);
  add_to_fingerprint(run.table.context, line);
  run.ranks.add({.rank = static_cast<int>(*rank),
                 .host = host,
                 .device = std::string(text_after(address, "]")),
                 .pci_address = std::string(address.substr(0, address.find(']')))},
                parse_integer(word_after(text, " Group ")).value_or(0));
  return true;
}

/// What `--format nccl-tests` adds, so that its tables do not pass for NCCL's own.
void NcclLogReader::read_label(std::string_view label) {
  const std::string_view name = label.substr(0, label.find('='));
  const std::string_view value = text_after(label, "=");
  LogTable& table = run_->table;
  if (name == "variant") table.pattern.variant = VariantId::from_text(std::string(value));
  if (name == "backend") table.pattern.backend = value;
  if (name.starts_with("param ")) table.pattern.params.set(text_after(name, " "), value);
  const auto ranks = name == "ranks" ? parse_integer(value) : std::nullopt;
  if (ranks > 0 && std::in_range<int>(*ranks)) table.world_size = static_cast<int>(*ranks);
}

void NcclLogReader::read_row(const Line& line, Words words) {
  const NcclColumns& columns = *run_->columns;
  if (!line.ended && !words.empty() && may_be_cut(columns, words.back())) words.pop_back();
  if (words.empty()) return;
  const auto from = [&](std::size_t first) {
    return std::string(words[first].begin(), words.back().end());
  };

  if (const auto start = nccl_row_start(words)) {
    const Words row(words.begin() + static_cast<std::ptrdiff_t>(*start), words.end());
    // A type that we do not know still makes a row, to be reported, if values follow it.
    const bool whole = is_whole_nccl_row(columns, row);
    if (!(whole && is_nccl_cell(row.back())) && !names_data_type(row[2])) return;
    add_pending_row();
    run_->has_rows = true;
    if (whole) return add_row(row, line.number);
    pending_ = {from(*start), line.number, *start};
  } else if (!pending_.text.empty()) {
    const auto last_other = std::find_if_not(words.rbegin(), words.rend(), is_nccl_cell);
    const auto first = static_cast<std::size_t>(words.rend() - last_other);
    // Cells come a placement at a time, which a stray number of another program's does not.
    if (first > pending_.label_words || words.size() - first < 4) return;
    pending_.text += " " + from(first);
    if (is_whole_nccl_row(columns, words_of(pending_.text))) add_pending_row();
  }
}

void NcclLogReader::add_row(const Words& row, std::size_t line_number) {
  LogTable& table = run_->table;
  if (!add_nccl_row(table, *run_->columns, row) && table.damage.empty()) {
    table.damage = fmt::format("the row on line {} is cut or unreadable", line_number);
  }
  run_->last_size = parse_real(row.front()).value_or(0);
  log_.require_room(table);
}

void NcclLogReader::add_pending_row() {
  if (pending_.text.empty()) return;
  add_row(words_of(pending_.text), pending_.line);
  pending_.text.clear();
}

void NcclLogReader::end_table() {
  if (!run_) return;
  add_pending_row();
  LogTable& table = run_->table;
  if (run_->has_footer) {
    table.failure_line.clear();
  } else if (table.damage.empty()) {
    table.damage = "it has no footer, so the run crashed or the log is cut";
  }
  if (!run_->has_rows && table.failure_line.empty() && !run_->ranks.empty())
    table.failure_line = "the log stops before its first row";
  if (run_->has_footer || table.context.is_local_failure) table.context.excuse.clear();
  if (!table.context.excuse.empty()) table.failure_line = table.context.excuse;
  has_failed_check_ = table.failed || table.too_low_busbw;
  table.context.has_footer = run_->has_footer;
  if (run_->sizes) table.context.has_sizes_left = run_->sizes->has_sizes_after(run_->last_size);
  std::vector<RankPlacement> ranks = run_->ranks.apply_to(run_->table);
  log_.add(std::move(table), std::move(ranks));
  run_.reset();
}

}  // namespace ranksweep
