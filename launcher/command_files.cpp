#include "launcher/command_files.hpp"

#include <iostream>
#include <utility>

#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/secrets.hpp"

namespace ranksweep {

Results load_with_remarks(const std::string& path, const LogHints& hints) {
  Input input = load_input(path, hints);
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

void require_printed() {
  if (!std::cout.flush()) throw_file_error("write", "the standard output");
}

}  // namespace ranksweep
