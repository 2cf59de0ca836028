#include "matrix_file.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>

namespace builtin {
namespace {

/// Room for thousands of ranks. Every rank reads the file, so a wrong path must not be costly.
constexpr std::size_t max_matrix_file_bytes = std::size_t{256} << 20;

class MatrixFile {
 public:
  explicit MatrixFile(std::string path) : path_(std::move(path)) {
    // This fails for a pipe too, which could be read only once, and might never end.
    std::error_code error;
    const std::uintmax_t size = std::filesystem::file_size(path_, error);
    if (error)
      refuse(error == std::errc::not_supported ? "it is no regular file" : error.message());
    if (size > max_matrix_file_bytes) refuse("it is larger than 256 MiB");
    file_.open(path_, std::ios::binary);
    if (!file_) refuse(std::generic_category().message(errno));
  }

  std::vector<double> read(std::size_t ranks) {
    std::vector<double> corner;
    std::size_t rows = 0;
    std::size_t columns = 0;
    std::size_t last_line = 0;
    for (std::string text; next_line(text);) {
      if (++line_ == 1 && text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
      const std::vector<double> row = numbers_in(text);
      if (row.empty()) continue;
      if (rows++ == 0) columns = row.size();
      last_line = line_;
      if (row.size() != columns) {
        refuse_line("has " + counted(row.size(), "number") + ", and the first row has " +
                    std::to_string(columns));
      }
      if (columns < ranks) {
        refuse_line("has " + counted(columns, "number") + ", and there are " +
                    counted(ranks, "rank"));
      }
      if (rows > columns) refuse_line("is row " + std::to_string(rows) + not_square(columns));
      if (rows <= ranks)
        corner.insert(corner.end(), row.begin(), row.begin() + std::ptrdiff_t(ranks));
    }
    if (file_.bad()) refuse("it could not be read to its end");
    if (rows == 0) refuse("it holds no number");
    line_ = last_line;
    if (rows < columns) refuse_line("ends it after " + counted(rows, "row") + not_square(columns));
    return corner;
  }

 private:
  static std::string counted(std::size_t count, const std::string& noun) {
    return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
  }

  static std::string not_square(std::size_t columns) {
    return ", but the table must be square, and has " + counted(columns, "column");
  }

  /// A line ends in LF, CR or both.
  bool next_line(std::string& text) {
    text.clear();
    for (char c = 0; file_.get(c); text += c) {
      if (c == '\r' && file_.peek() == '\n') file_.ignore();
      if (c == '\r' || c == '\n') return true;
    }
    return !text.empty();
  }

  std::vector<double> numbers_in(const std::string& text) const {
    std::vector<double> numbers;
    std::istringstream words(text);
    for (std::string word; words >> word;) {
      // As a real, since NumPy saves 4096 as 4.096e+03.
      double number = 0;
      const char* end = word.data() + word.size();
      const auto [stop, error] = std::from_chars(word.data(), end, number);
      const bool may_be_thousands = word.ends_with(".000") && number > 0 && number < 1000;
      if (may_be_thousands || error != std::errc() || stop != end || !std::isfinite(number) ||
          number < 0 || number != std::floor(number)) {
        refuse_word(word);
      }
      numbers.push_back(number);
    }
    return numbers;
  }

  [[noreturn]] void refuse_word(const std::string& word) const {
    const bool is_ascii = std::ranges::all_of(word, [](char c) { return c > ' ' && c <= '~'; });
    refuse_line("has " + (is_ascii ? "'" + word.substr(0, 40) + "'" : "text that is not ASCII") +
                "; valid: whole numbers of bytes from 0, split by spaces or tabs, in UTF-8");
  }

  [[noreturn]] void refuse_line(const std::string& reason) const {
    refuse("line " + std::to_string(line_) + " " + reason);
  }

  [[noreturn]] void refuse(const std::string& reason) const {
    throw std::runtime_error("cannot use '" + path_ + "' as a matrix: " + reason);
  }

  std::string path_;
  std::ifstream file_;
  std::size_t line_ = 0;
};

}  // namespace

std::vector<double> read_matrix_file(const std::string& path, std::size_t ranks) {
  return MatrixFile(path).read(ranks);
}

}  // namespace builtin
