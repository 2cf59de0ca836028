#include "launcher/cli/examples.hpp"

#include <map>

#include <fmt/format.h>

namespace ranksweep {

std::string examples_of(const std::string& command, const std::string& program,
                        const std::vector<std::string>& default_benchmarks) {
  // {0} is the program. {1} names a benchmark, unless the program runs all of its own by default.
  static const std::map<std::string, std::vector<std::string_view>> examples{
      {"", {"{0} run{1} --ci", "source <({0} --completion bash)"}},
      {"run", {"{0} run{1} --num-gpu 2,4 --json results.json"}},
      {"tune", {"{0} tune{1} --num-gpu 2 --export python=rules.py"}},
      {"list", {"{0} list"}},
      {"doctor", {"{0} doctor"}},
      {"precompile", {"{0} precompile{1} --num-gpu 8 --arch sm_90"}},
      {"cache", {"{0} cache info"}},
      {"ab", {"{0} ab --new '--kernel-dir edited' --{1} --num-gpu 2"}},
      {"compare", {"{0} compare before.json after.json --threshold 3"}},
      {"diagnose", {"{0} diagnose --hostfile hosts.txt", "{0} diagnose logs/ --html matrix.html"}},
      {"import", {"{0} import all_reduce.log --json imported.json"}},
      {"report", {"{0} report before.json after.json --html report.html"}},
      {"perf", {"{0} -b 8 -e 128M -f 2 -g 2"}}};
  const std::vector<std::string_view>& lines = examples.at(command);
  const std::string benchmark = default_benchmarks.empty() ? "" : " " + default_benchmarks.front();
  std::string text = lines.size() == 1 ? "Example:" : "Examples:";
  for (const std::string_view line : lines)
    text += "\n  " + fmt::format(fmt::runtime(line), program, benchmark);
  return text;
}

}  // namespace ranksweep
