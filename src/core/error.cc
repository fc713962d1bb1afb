#include "core/error.h"

#include <charconv>
#include <cmath>
#include <cstdio>

namespace mxl {

std::string to_text(double value) {
  if (std::isnan(value)) return "nan";
  const bool is_fixed = value == 0 || (std::abs(value) >= 1e-4 && std::abs(value) < 1e16);
  const auto format = is_fixed ? std::chars_format::fixed : std::chars_format::scientific;
  char digits[40];
  const std::string text(digits, std::to_chars(digits, digits + sizeof digits, value, format).ptr);
  return is_fixed && text.find('.') == text.npos ? text + ".0" : text;
}

std::string to_text(Span<int64_t> values) {
  std::string text;
  for (int64_t value : values) text += (text.empty() ? "" : ", ") + to_text(value);
  return "(" + text + (values.size() == 1 ? ",)" : ")");
}

std::string join_words(std::initializer_list<Word> words) {
  std::string text;
  for (const Word& word : words) text += word.text();
  return text;
}

void Error::add_context(std::string_view name) {
  if (!has_context) message = join(name, ": ", message);
  has_context = true;
}

void throw_error(mxl_status status, std::initializer_list<Word> words) {
  throw Error(status, join_words(words));
}

int (*warning_handler)(const char*) = nullptr;

void warn(const std::string& message) {
  if (!warning_handler) {
    std::fprintf(stderr, "mxlite: %s\n", message.c_str());
  } else if (warning_handler(message.c_str())) {
    fail(MXL_CALLBACK_ERROR, message);
  }
}

}  // namespace mxl
