#include "launcher/command_files.hpp"

#include <algorithm>
#include <iostream>
#include <utility>

#include "analysis/diagnose/diagnosis_output.hpp"
#include "analysis/input/source.hpp"
#include "analysis/tune/tuning.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/results_file.hpp"
#include "core/secrets.hpp"
#include "launcher/sweep/result_file.hpp"

namespace ranksweep {
namespace {

bool holds_samples(const fs::path& path) {
  if (is_stream(path)) return false;
  if (is_tuning_file(path)) return true;
  if (is_diagnosis_file(path)) return contains(read_file(path), "\"runs\":");
  try {
    return std::ranges::any_of(load_results(path).rows,
                               [](const Row& row) { return !row.launches.empty(); });
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Results with_remarks(Input input) {
  for (const std::string& remark : input.remarks) std::cerr << remark << '\n';
  return without_secrets(std::move(input.results));
}

void require_outputs(const std::vector<OptionalText>& outputs, std::vector<std::string> in_use) {
  bool prints = false;
  for (const OptionalText& output : outputs) {
    if (!output) continue;
    require_output(*output);
    if (is_standard_output(*output) && std::exchange(prints, true)) {
      throw Error("only one output can go to the standard output");
    }
    if (is_stream(*output)) continue;
    for (const std::string& other : in_use) {
      std::error_code absent;
      if (*output == other || fs::equivalent(*output, other, absent)) {
        throw Error("cannot write {}: this command also reads or writes that file", *output);
      }
    }
    in_use.push_back(*output);
  }
}

void write_sparing_results(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  if (holds_samples(path)) {
    const ResultFile file(path);
    std::cerr << file.keep_aside() << '\n';
    file.clear_journal();
  }
  write_output(path, write);
}

std::ostream& stream_beside(const std::vector<OptionalText>& outputs) {
  const auto takes_stdout = [](const OptionalText& path) {
    return path && is_standard_output(*path);
  };
  return std::ranges::any_of(outputs, takes_stdout) ? std::cerr : std::cout;
}

void require_printed() {
  if (!std::cout.flush()) throw_file_error("write", "the standard output");
}

}  // namespace ranksweep
