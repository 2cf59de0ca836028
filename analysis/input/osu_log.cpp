#include <algorithm>

#include "analysis/input/readers.hpp"
#include "core/errors.hpp"

namespace ranksweep {
namespace {

/// Our name for the operation in a title, or else the title's own.
std::string osu_operation(std::string_view name) {
  static const TextByName ours{{"allreduce", "all_reduce"},
                               {"allgather", "all_gather"},
                               {"all-to-all personalized exchange", "alltoall"},
                               {"reduce_scatter_block", "reduce_scatter"}};
  const std::string lower = lower_case(name);
  const auto found = ours.find(lower);
  return found != ours.end() ? found->second : lower;
}

/// The test of `p2p` that a title names, if any.
const char* osu_p2p_test(std::string_view title) {
  if (title.starts_with("Latency Test")) return "latency";
  if (title.starts_with("Bandwidth Test")) return "bw";
  return title.starts_with("Bi-Directional Bandwidth Test") ? "bibw" : nullptr;
}

/// `value` is a latency, or a bandwidth in MB/s.
Cell osu_cell(const Params& params, std::int64_t size, double value) {
  const Value* test = params.find("test");
  if (test == nullptr || test->text() == "latency") return {.time_us = value};
  const double bytes = static_cast<double>(size) * (test->text() == "bibw" ? 2 : 1);
  return {.time_us = bytes / value, .algbw = value / 1e3};
}

}  // namespace

void OsuLogReader::read(const Line& line) {
  const std::string_view title = text_after(line.text, "OSU ");
  const bool is_p2p = run_ && run_->table.collective == "p2p";
  if (contains(title, " Test")) {
    start_table(line);
    read_title(title);
  } else if (contains(line.text, "Size") &&
             (contains(line.text, "Avg Latency(us)") ||
              (is_p2p && (contains(line.text, "(us)") || contains(line.text, "(MB/s)"))))) {
    read_heading(line);
  } else if (!run_) {
    return;
  } else if (const auto type = word_after(line.text, "Datatype: MPI_"); !type.empty()) {
    if (run_->columns != 0) continue_table(line);
    try {
      run_->type = parse_data_type(type.substr(0, type.find('.')));
    } catch (const Error&) {
      run_->table.collective += fmt::format(" in MPI_{}", type);
    }
  } else if (run_->table.note_failure(line.text)) {
    run_->table.damage = "the job failed";
  } else if (run_->columns != 0) {
    read_row(line);
  }
}

void OsuLogReader::start_table(const Line& line) {
  end_table();
  run_ = Run{};
  run_->table = {.line = line.number,
                 .pattern = {{.variant = {"mpi"}, .backend = "host"}},
                 .why_no_world_size = "OSU does not print it",
                 .fault = LogTable::Fault::failed_validation};
}

/// With several types, one title is followed by a table for each.
void OsuLogReader::continue_table(const Line& line) {
  const LogTable before{.pattern = run_->table.pattern,
                        .collective = run_->table.collective,
                        .world_size = run_->table.world_size};
  start_table(line);
  run_->table.world_size = before.world_size;
  run_->table.pattern = before.pattern;
  run_->table.collective = before.collective.substr(0, before.collective.find(" in MPI_"));
}

/// "MPI-CUDA Allreduce Latency Test v7.4"
void OsuLogReader::read_title(std::string_view title) {
  const std::string_view library = title.substr(0, title.find(' '));
  const std::string_view rest = text_after(title, " ");
  LogTable& table = run_->table;
  table.collective = osu_operation(rest.substr(0, rest.find(" Latency Test")));
  if (const char* test = osu_p2p_test(rest)) {
    table.collective = "p2p";
    table.world_size = 2;
    table.pattern.params = {{"test", test}, {"sender", 0}, {"receiver", 1}, {"buffers", "single"}};
  }
  if (library.starts_with("NCCL")) table.pattern.variant = {"nccl"};
  if (library != "MPI") table.pattern.backend = "cuda";
  if (const auto version = word_after(rest, " Test v"); !version.empty()) {
    log_.note_version("osu", version);
  }
}

void OsuLogReader::read_heading(const Line& line) {
  if (!run_) start_table(line);
  if (run_->columns != 0) continue_table(line);
  const Words words = words_of(line.text);
  const auto size = std::find_if(words.begin(), words.end(),
                                 [](std::string_view word) { return word.ends_with("Size"); });
  run_->label_words = static_cast<std::size_t>(
      std::count_if(words.begin(), size, [](std::string_view word) { return word != "#"; }));
  run_->columns = 1 + static_cast<std::size_t>(std::count_if(size, words.end(), [](auto word) {
                    return word.ends_with("(us)") || word.ends_with("(MB/s)") ||
                           word == "Iterations" || word == "Validation";
                  }));
  run_->validates = contains(line.text, "Validation");
}

void OsuLogReader::read_row(const Line& line) {
  Run& run = *run_;
  Words words = words_of(line.text);
  if (words.size() <= run.label_words) return;
  words.erase(words.begin(), words.begin() + static_cast<std::ptrdiff_t>(run.label_words));
  const auto size = parse_integer(words[0]);
  const auto time = parse_real(words.size() > 1 ? words[1] : "");
  if (!size || *size < 0 || (!time && (line.ended || words.size() > 1))) return;

  // There is no footer, so only the row itself can show that the log is cut.
  const std::size_t decimals = time ? text_after(words[1], ".").size() : 0;
  const auto has = [&](auto word) { return std::count(words.begin(), words.end(), word) > 0; };
  // OSU prints two decimals by default, and a first row has none before it to go by.
  const std::size_t least_decimals = std::max<std::size_t>(run.decimals, line.ended ? 1 : 2);
  const bool whole = words.size() == run.columns && decimals >= least_decimals &&
                     (!run.validates || has("Pass") || has("Fail"));
  if (!whole && line.ended && (decimals == 0 || *size <= run.size)) return;
  if (!whole || *size <= run.size || *time < 0 || *time > longest_time_us) {
    if (run.table.damage.empty()) {
      run.table.damage = fmt::format("the row on line {} is cut or out of place", line.number);
    }
    return;
  }
  run.size = *size;
  run.decimals = decimals;

  // Releases that name no type reduced floats and moved bytes.
  const auto& hinted = log_.hints().collective;
  const bool sums = run.table.collective.empty() ? hinted && reduces(*hinted)
                                                 : contains(run.table.collective, "reduce");
  Cell cell = osu_cell(run.table.pattern.params, *size, time.value_or(0));
  if (*size > 0 && !(cell.time_us <= longest_time_us)) {
    ++run.table.vague_cells;
    return;
  }
  if (run.validates) cell.fault = has("Fail") ? 1 : 0;
  run.table.add({.type = run.type.value_or(sums ? DataType::fp32 : DataType::int8),
                 .op = Op::sum,
                 .root = 0,
                 .bytes = *size},
                0, cell, std::nullopt);
  log_.require_room(run.table);
}

void OsuLogReader::end_table() {
  if (!run_) return;
  if (run_->size < 0 && run_->table.damage.empty()) run_->table.damage = "it has no rows";
  log_.add(std::move(run_->table));
  run_.reset();
}

}  // namespace ranksweep
