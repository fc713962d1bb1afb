// Errors. A message states the rule and the offending values; dispatch adds the operator's name.
#pragma once

#include <cstdint>
#include <exception>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

#include "core/small_vector.h"
#include "mxlite/c_api.h"

namespace mxl {

// Values are spelt as in Python.
std::string to_text(double value);
std::string to_text(Span<int64_t> values);
inline std::string to_text(std::string_view text) { return std::string(text); }
template <class T, class = std::enable_if_t<std::is_integral_v<T>>>
std::string to_text(T value) {
  if constexpr (std::is_same_v<T, bool>) return value ? "True" : "False";
  return std::to_string(value);
}

// Part of a message. It is only turned into text if the message is needed.
class Word {
 public:
  Word(const char* text) : value_(text), spell_(spell_text) {}
  template <class T>
  Word(const T& value) : value_(&value), spell_(spell<T>) {}
  std::string text() const { return spell_(value_); }

 private:
  static std::string spell_text(const void* text) { return static_cast<const char*>(text); }
  template <class T>
  static std::string spell(const void* value) {
    return to_text(*static_cast<const T*>(value));
  }

  const void* value_;
  std::string (*spell_)(const void*);
};

std::string join_words(std::initializer_list<Word> words);

template <class... Words>
std::string join(const Words&... words) {
  return join_words({words...});
}

struct Error : std::exception {
  Error(mxl_status kind, std::string text, bool complete = false)
      : status(kind), message(std::move(text)), has_context(complete) {}
  const char* what() const noexcept override { return message.c_str(); }
  // Names the operator, unless one that it called has been named already.
  void add_context(std::string_view name);

  mxl_status status;
  std::string message;
  bool has_context;
};

[[noreturn]] void throw_error(mxl_status status, std::initializer_list<Word> words);

template <class... Words>
[[noreturn]] __attribute__((cold, noinline)) void fail(mxl_status status, const Words&... words) {
  throw_error(status, {words...});
}

// Raises a ValueError unless the condition holds.
template <class... Words>
inline __attribute__((always_inline)) void require(bool condition, const Words&... words) {
  if (__builtin_expect(!condition, 0)) fail(MXL_VALUE_ERROR, words...);
}

extern int (*warning_handler)(const char* message);
void warn(const std::string& message);

}  // namespace mxl
