#pragma once

// Makes arbitrary bytes safe to put in a report. Target names, source lines and error messages come
// from users' code, and must show as plain text, never as markup.

#include <string>

namespace kerncheck {

/// The text as valid UTF-8, with no ASCII control characters but line breaks and tabs.
std::string clean_text(const std::string& text);
/// The text, escaped for an element or a double-quoted attribute of XML or HTML.
std::string xml_text(const std::string& text);
/// The text, escaped for one line or table cell of Markdown.
std::string markdown_text(const std::string& text);

}  // namespace kerncheck
