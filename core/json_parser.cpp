#include "core/json_parser.hpp"

#include <istream>

#include "core/errors.hpp"
#include "core/process.hpp"

namespace ranksweep {
namespace {

constexpr std::size_t max_json_depth = 32;
/// An object that keeps its order finds a field by walking through all of them.
constexpr std::size_t max_json_fields = 10'000;
constexpr std::int64_t max_token_bytes = 16 << 20;

// What a value takes in memory at worst, while the list that holds it grows.
constexpr std::size_t bytes_of_number = 64;
constexpr std::size_t bytes_of_other_value = 192;

/// Python writes NaN and Infinity bare, as for a loss that diverged, and the parser refuses them.
/// Each word is therefore replaced by a number that nobody writes, also within strings, and is put
/// back into the parsed values.
constexpr std::pair<const char*, const char*> stand_ins[]{{"NaN", "0.0e-7041001"},
                                                          {"Infinity", "0.0e-7041002"}};

std::string with_words(std::string text) {
  for (const auto& [word, number] : stand_ins) {
    if (text.find(number) != std::string::npos) text = replace_all(text, number, word);
  }
  return text;
}

/// Builds the tree from the parser's events, and counts the text that it hands to the parser. The
/// library's own builder has no limits, and ends the process if it is out of memory as it frees.
class BoundedJsonBuilder final : public nlohmann::json_sax<Json>, public std::streambuf {
 public:
  BoundedJsonBuilder(std::streambuf& text, RowTaker take_row, Json& document)
      : text_(text), take_row_(std::move(take_row)), document_(document) {}

  /// An outline needs next to no memory: each field of an object keeps only its latest entry.
  void parse(bool is_outline = false) {
    is_outline_ = is_outline;
    std::istream in(this);
    Json::sax_parse(in, this);
  }

  /// Whether the text ended within a list or an object.
  bool is_cut() const { return is_at_end_ && !open_.empty(); }

  bool null() override { return add(nullptr, bytes_of_number); }
  bool boolean(bool value) override { return add(value, bytes_of_number); }
  bool number_integer(std::int64_t value) override { return add(value, bytes_of_number); }
  bool number_unsigned(std::uint64_t value) override { return add(value, bytes_of_number); }
  bool number_float(double value, const std::string& text) override {
    if (value == 0 && with_words(text) != text) return add(with_words(text), bytes_of_other_value);
    return add(value, bytes_of_number);
  }
  bool string(std::string& value) override {
    return add(with_words(std::move(value)), bytes_of_other_value);
  }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Json::object()); }
  bool start_array(std::size_t /*size*/) override { return open(Json::array()); }

  bool key(std::string& name) override {
    auto& fields = open_container().get_ref<Json::object_t&>();
    // The document's own fields may be tables by name, which nobody searches.
    if (open_.size() != 2 && fields.size() == max_json_fields)
      throw Error("an object has more than {} fields", max_json_fields);
    if (open_.size() == 1) is_in_results_ = name == "results";
    fields.emplace_back(with_words(std::move(name)), nullptr);
    count(bytes_of_other_value);
    return true;
  }

  bool end_array() override {
    open_.pop_back();
    return true;
  }

  bool end_object() override {
    open_.pop_back();
    if (open_.size() != 2 || !is_in_results_ || !take_row_ || !open_.back()->is_array())
      return true;
    auto& rows = open_.back()->get_ref<Json::array_t&>();
    take_row_(document_, rows.back());
    rows.pop_back();
    // A row is smaller than its tree.
    used_ = used_before_row_ + (used_ - used_before_row_) / 8 + sizeof(Row);
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    throw Error("{}", plain_json_error(error.what()));
  }

 private:
  int_type underflow() override {
    const std::streamsize size = text_.sgetn(block_.data(), std::ssize(block_));
    const std::int64_t token_bytes = token_bytes_ + size;
    if (token_bytes > max_token_bytes)
      throw Error("a value is too long: the limit is {}", format_size(max_token_bytes));
    count(2 * static_cast<std::size_t>(size));
    token_bytes_ = token_bytes;
    is_at_end_ = size == 0;
    setg(block_.data(), block_.data(), block_.data() + size);
    return size == 0 ? traits_type::eof() : traits_type::to_int_type(block_[0]);
  }

  void count(std::size_t bytes) {
    token_bytes_ = 0;
    if ((used_ += bytes) <= most_bytes_) return;
    throw Error("it is too large to hold: the limit is {}, half of this process's memory",
                format_rough_size(static_cast<double>(most_bytes_)));
  }

  Json& open_container() {
    if (is_outline_ && open_.size() > 1 && document_.is_object()) open_.back()->clear();
    return *open_.back();
  }

  Json& next_place() {
    if (open_.empty()) return document_;
    if (open_.back()->is_array()) return open_container().emplace_back();
    return open_.back()->get_ref<Json::object_t&>().back().second;
  }

  bool add(Json value, std::size_t bytes) {
    count(bytes);
    next_place() = std::move(value);
    return true;
  }

  bool open(Json container) {
    if (open_.size() > max_json_depth)
      throw Error("it is nested too deeply: the limit is {} levels", max_json_depth);
    if (open_.size() == 2) used_before_row_ = used_;
    count(bytes_of_other_value);
    open_.push_back(&(next_place() = std::move(container)));
    return true;
  }

  std::streambuf& text_;
  RowTaker take_row_;
  Json& document_;
  std::vector<char> block_ = std::vector<char>(1 << 12);
  /// The lists and objects that are not closed yet, the outermost first.
  std::vector<Json*> open_;
  bool is_in_results_ = false;
  bool is_at_end_ = false;
  bool is_outline_ = false;
  std::int64_t token_bytes_ = 0;
  std::size_t used_ = 0;
  std::size_t used_before_row_ = 0;
  std::size_t most_bytes_ = memory_limit() / 2;
};

/// Text in memory, with the stand-ins for Python's words. It is copied only if it has any.
struct PythonText : std::streambuf {
  explicit PythonText(std::string_view text) {
    for (const auto& [word, number] : stand_ins) {
      if (text.find(word) != std::string_view::npos) text = copy = replace_all(text, word, number);
    }
    char* const start = const_cast<char*>(text.data());
    setg(start, start, start + text.size());
  }

  std::string copy;
};

}  // namespace

Json parse_json(std::streambuf& text, const RowTaker& take_row) {
  Json document;
  BoundedJsonBuilder(text, take_row, document).parse();
  return document;
}

Json parse_json(std::string_view text) {
  Json document;
  PythonText buffer(text);
  BoundedJsonBuilder(buffer, nullptr, document).parse();
  return document;
}

JsonStart parse_json_start(std::string_view text) {
  JsonStart start;
  PythonText buffer(text);
  BoundedJsonBuilder builder(
      buffer, [](const Json&, const Json&) {}, start.value);
  try {
    builder.parse(true);
  } catch (const Error&) {
    start.is_cut = builder.is_cut();
  }
  return start;
}

std::string plain_json_error(std::string_view what) {
  std::string text(what.substr(0, what.find("; last read")));
  const std::size_t code = text.find("[json.exception.");
  if (code != std::string::npos) text.erase(code, text.find("] ", code) + 2 - code);
  return text;
}

}  // namespace ranksweep
