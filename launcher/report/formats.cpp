#include "launcher/report/formats.hpp"

#include "launcher/report/table.hpp"

namespace ranksweep {

void write_report(std::ostream& out, const Results& results, Format format) {
  switch (format) {
    case Format::markdown: return write_markdown(out, results);
    case Format::csv: return write_csv(out, results);
    case Format::nccl_tests: return write_nccl_tests(out, results);
    case Format::google_benchmark: return write_google_benchmark(out, results);
    case Format::table: break;
  }
  Table table(results);
  out << banner(results) << table.all_lines() << table.summary();
}

}  // namespace ranksweep
