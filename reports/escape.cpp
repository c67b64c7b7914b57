#include "reports/escape.hpp"

#include <nlohmann/json.hpp>

#include "reports/terminal.hpp"

namespace kerncheck {

std::string clean_text(const std::string& text) {
  using nlohmann::json;
  std::string valid =
      json::parse(json(printable(text)).dump(-1, ' ', false, json::error_handler_t::replace));
  // XML has no U+FFFE and no U+FFFF.
  for (size_t at = 0; (at = valid.find("\xef\xbf", at)) != std::string::npos; at += 3) {
    if (valid[at + 2] == '\xbe' || valid[at + 2] == '\xbf') valid[at + 2] = '\xbd';
  }
  return valid;
}

static std::string entity_for(char c) {
  switch (c) {
    case '&':
      return "&amp;";
    case '<':
      return "&lt;";
    case '>':
      return "&gt;";
    case '"':
      return "&quot;";
    default:
      return {c};
  }
}

std::string xml_text(const std::string& text) {
  std::string escaped;
  for (const char c : clean_text(text)) escaped += entity_for(c);
  return escaped;
}

std::string markdown_text(const std::string& text) {
  std::string escaped;
  for (const char c : clean_text(text)) {
    if (std::string_view("\\`*_[]|#~$").find(c) != std::string_view::npos) escaped += '\\';
    // GitHub would make a link of an address, and notify whoever has the name after an at sign.
    if (c == '/' && escaped.ends_with(":/")) escaped += "&#8203;";
    escaped += c == '\n' ? "<br>" : c == '@' ? "@&#8203;" : c == '"' ? "\"" : entity_for(c);
  }
  return escaped;
}

}  // namespace kerncheck
