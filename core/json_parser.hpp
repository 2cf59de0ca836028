#pragma once

#include <functional>
#include <streambuf>

#include "core/json.hpp"

namespace ranksweep {

/// Is given the document as far as it is read, and an object of its list "results".
using RowTaker = std::function<void(const Json& document, const Json& row)>;

/// Parses one JSON value. Throws for bad syntax and, naming the limit, for a value that is too
/// deep, too wide or too large for the memory. Rows that go to `take_row` are not kept.
Json parse_json(std::streambuf& text, const RowTaker& take_row = nullptr);
/// The same for the text of other programs, in which a bare NaN or Infinity becomes a string.
Json parse_json(std::string_view text);

struct JsonStart {
  /// What came before the first error or the end. Lists and objects in a field are not kept whole.
  Json value = Json::object();
  /// The text was JSON up to its end, which came within a list or an object.
  bool is_cut = false;
};

/// Parses as much of the beginning of a file as is JSON, to learn what kind of file it is.
JsonStart parse_json_start(std::string_view text);

/// Removes the library's error code, and its quotation, which may be the rest of the file.
std::string plain_json_error(std::string_view what);

}  // namespace ranksweep
