// Just enough to write JSON: every function takes and gives finished text.
#pragma once

#include <string>
#include <string_view>

namespace mxl::json {

inline std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (unsigned char c : text) {
    if (c >= ' ' && c != '"' && c != '\\') {
      quoted += c;
    } else {
      constexpr auto digits = "0123456789abcdef";
      quoted += {'\\', 'u', '0', '0', digits[c >> 4], digits[c & 15]};
    }
  }
  return quoted += '"';
}

// `brackets` is "[]" for a list, or "{}" for an object whose items are member()s.
template <class Range, class Spell>
std::string sequence(const Range& items, Spell spell, const char* brackets = "[]") {
  std::string text(1, brackets[0]);
  for (const auto& item : items) (text += text.size() > 1 ? "," : "") += spell(item);
  return text += brackets[1];
}

inline std::string member(std::string_view key, std::string_view value) {
  return (quote(key) += ':') += value;
}

inline std::string object(std::initializer_list<std::pair<const char*, std::string>> members) {
  return sequence(members, [](const auto& item) { return member(item.first, item.second); }, "{}");
}

inline std::string boolean(bool value) { return value ? "true" : "false"; }

}  // namespace mxl::json
