#include "launcher/output/command_files.hpp"

#include <algorithm>
#include <iostream>
#include <sstream>
#include <utility>

#include "analysis/report/html/page.hpp"
#include "core/errors.hpp"
#include "core/program.hpp"
#include "launcher/output/checkpoint.hpp"
#include "launcher/output/console.hpp"

namespace ranksweep {
namespace {

/// Whether the file is one of ours of that kind, which its command can make again.
bool is_replaceable(const fs::path& path, OutputKind kind) {
  if (kind == OutputKind::page) {
    std::string head(page_opening.size(), '\0');
    std::ifstream(path).read(head.data(), std::ssize(head));
    return head == page_opening;
  }
  // An export may have been edited, and may be all that is left of a tuning.
  if (kind != OutputKind::comparison && kind != OutputKind::diagnosis) return false;
  const auto file = try_load_json_file(path);
  if (!file) return false;
  // Those of `ab` and of a live diagnosis are all that is left of their measurements.
  return kind == OutputKind::comparison
             ? file->format == FileFormat::comparison && !file->fields.contains("paired")
             : file->format == FileFormat::diagnosis && !file->fields.contains("runs");
}

/// Also for a file that does not exist yet.
fs::path real_path(const fs::path& path) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(behind_links(path)), ignored);
}

bool is_same_file(const fs::path& one, const fs::path& other) {
  std::error_code absent;
  return fs::equivalent(one, other, absent);
}

/// Whether writing `file` may also make `other`, as its journal or its backup.
bool is_beside(const fs::path& file, const fs::path& other) {
  const std::string ending = other.extension();
  return other.parent_path() / other.stem() == file &&
         (ending == ".journal" || (!ending.empty() && parse_integer(ending.substr(1))));
}

void refuse_input_as_output(const std::string& output, const std::vector<std::string>& inputs) {
  const fs::path journal = real_path(output).string() + ".journal";
  if (!fs::exists(output) && !fs::exists(journal)) return;
  const auto is_written = [&](const fs::path& file) {
    return is_same_file(file, output) || is_same_file(file, journal);
  };
  if (std::ranges::any_of(this_program().files, is_written) || is_written(this_program().helper))
    throw Error("cannot write {}: it is a part of the program that is running", output);
  if (std::ranges::any_of(inputs, is_written))
    throw Error("cannot write {}: this command also reads that file", output);
}

}  // namespace

Results with_remarks(Input input) {
  for (const std::string& remark : input.remarks) std::cerr << remark << '\n';
  return std::move(input.results);
}

std::vector<std::string> input_files(const std::vector<std::string>& paths,
                                     const OptionalText& html, const OptionalText& diagnosis) {
  std::vector<std::string> files = files_in(paths);
  std::erase_if(files, [&](const std::string& file) {
    const auto is_earlier = [&](const OptionalText& output, OutputKind kind) {
      return output && is_same_file(file, *output) && std::ranges::count(paths, file) == 0 &&
             is_replaceable(file, kind);
    };
    return is_earlier(html, OutputKind::page) || is_earlier(diagnosis, OutputKind::diagnosis);
  });
  return files;
}

void require_outputs(const std::vector<OptionalText>& outputs,
                     const std::vector<std::string>& inputs) {
  bool prints = false;
  std::vector<fs::path> taken;
  for (const OptionalText& output : outputs) {
    if (!output) continue;
    if (is_standard_output(*output) && std::exchange(prints, true))
      throw Error("only one output can go to the standard output");
    if (!is_stream(*output)) {
      refuse_input_as_output(*output, inputs);
      const fs::path file = real_path(*output);
      for (const fs::path& other : taken) {
        if (file == other || is_same_file(file, other) || is_beside(file, other) ||
            is_beside(other, file))
          throw Error("cannot write {}: another output of this command needs that name", *output);
      }
      taken.push_back(file);
    }
    require_output(*output);
  }
}

void write_with_backup(const fs::path& path, OutputKind kind,
                       const std::function<void(std::ostream&)>& write) {
  if (is_stream(path) || is_replaceable(path, kind)) return write_output(path, write);
  // Its lock keeps this command off the file of a running sweep.
  const ResultFile file(path);
  if (!file.has_content()) return write_output(path, write);
  std::ostringstream text;
  write(text);
  const bool is_unchanged = fs::exists(path) && fs::file_size(path) == text.view().size() &&
                            read_file(path) == text.view();
  if (is_unchanged) return;
  Console().note(file.back_up());
  file.clear_journal();
  replace_file(path, text.view());
}

void write_page(const fs::path& path, const Document& document) {
  write_with_backup(path, OutputKind::page,
                    [&](std::ostream& out) { out << render_html(document); });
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
