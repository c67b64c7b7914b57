#pragma once

#include <string>

namespace kerncheck {

/// Valid UTF-8 with no control characters but line breaks and tabs.
std::string clean_text(const std::string& text);
/// Any bytes, as text or an attribute's value in XML or HTML.
std::string xml_text(const std::string& text);
/// The same within one line of Markdown.
std::string markdown_text(const std::string& text);

}  // namespace kerncheck
