#pragma once

#include <string>
#include <string_view>

namespace ranksweep {

/// Every page of ours begins with this.
constexpr std::string_view page_opening = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>ranksweep: )";

/// Escapes plain text for use between tags or in a quoted attribute.
std::string html_text(std::string_view text);
/// Escapes plain text and puts it between tags.
std::string html_element(std::string_view tag, std::string_view text,
                         std::string_view classes = "");

}  // namespace ranksweep
