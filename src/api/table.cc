// Text tables of numbers. NumPy's reader is several times slower.
#include <charconv>
#include <cmath>

#include "api/boundary.h"

using namespace mxl;

namespace {

bool ends_line(char c) { return c == '\n' || c == '\r'; }

class TableParser {
 public:
  TableParser(const char* text, int64_t bytes, char separator)
      : at_(text), end_(text + bytes), separator_(separator) {}

  // Writes at most one value for every two bytes of text, rounded up.
  template <class T>
  T* parse(int64_t first_line, int64_t columns, T* values) {
    for (line_ = 1; at_ < end_; ++line_, next_line()) {
      if (line_ < first_line || is_blank_row()) continue;
      const T* row = values;
      while (!at_line_end()) {
        values = digit_fields(values);
        if (!at_line_end()) *values++ = field<T>();
      }
      require(values - row == columns, "line ", line_, ": expected ", columns,
              " values, but found ", values - row);
    }
    return values;
  }

 private:
  bool at_line_end() const { return at_ == end_ || ends_line(*at_); }

  bool take(char c) {
    if (at_ == end_ || *at_ != c) return false;
    ++at_;
    return true;
  }

  void skip_spaces() {
    while (take(' ') || (separator_ != '\t' && take('\t'))) continue;
  }

  void next_line() {
    while (!at_line_end()) ++at_;
    take('\r');
    take('\n');
  }

  // A spreadsheet saves an empty row as its separators.
  bool is_blank_row() const {
    const char* c = at_;
    while (c < end_ && (*c == ' ' || *c == '\t' || *c == separator_)) ++c;
    return c == end_ || ends_line(*c);
  }

  template <class T>
  bool number(T& value) {
    int64_t whole = 0;
    const char* after = std::from_chars(at_, end_, whole).ptr;
    // Whole numbers are common, quick to read, and may have more digits than a double keeps.
    if (after > at_ && (whole != 0 || after == at_ + 1) &&
        (after == end_ || (*after != '.' && *after != 'e' && *after != 'E'))) {
      at_ = after;
      value = whole;
      return true;
    }
    double real = 0;
    const auto [stop, error] = std::from_chars(at_, end_, real);
    if (error != std::errc()) return false;
    if (std::is_integral_v<T> && !(std::abs(real) < 0x1p53 && real == std::trunc(real)))
      return false;
    at_ = stop;
    value = real;
    return true;
  }

  // Reads for as long as fields are a few digits, followed by the separator and another digit, as
  // pixels are.
  template <class T>
  T* digit_fields(T* values) {
    constexpr int kMostDigits = 8;
    const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
    const char* start = at_;
    while (end_ - start > kMostDigits + 1) {
      const char* c = start;
      int whole = 0;
      while (c < start + kMostDigits && is_digit(*c)) whole = whole * 10 + (*c++ - '0');
      if (c == start || *c != separator_ || !is_digit(c[1])) break;
      *values++ = whole;
      start = c + 1;
    }
    at_ = start;
    return values;
  }

  // Reads a value and the separator after it.
  template <class T>
  T field() {
    skip_spaces();
    const char* start = at_;
    const bool is_quoted = take('"');
    take('+');
    T value;
    if (number(value) && (!is_quoted || take('"'))) {
      const char* after = at_;
      skip_spaces();
      if (at_line_end() || (separator_ == ' ' ? at_ > after : take(separator_))) {
        skip_spaces();
        return value;
      }
    }
    std::string shown;
    for (at_ = start; !at_line_end() && *at_ != separator_ && shown.size() < 40; ++at_) {
      shown += *at_ >= ' ' && *at_ <= '~' ? *at_ : '?';
    }
    fail(MXL_VALUE_ERROR, "line ", line_, ": '", shown, "' is not a ",
         std::is_integral_v<T> ? "whole number" : "number");
  }

  const char *at_, *end_;
  char separator_;
  int64_t line_ = 0;
};

}  // namespace

mxl_status mxl_table_parse(const char* text, int64_t bytes, int64_t first_line, int separator,
                           int64_t columns, int dtype, void* values, int64_t* count) {
  return guarded([&] {
    require(dtype == MXL_FLOAT32 || dtype == MXL_FLOAT64 || dtype == MXL_INT64,
            "a table is read as float32, float64 or int64");
    require(text && bytes >= 0 && values && count, "a pointer is null, or the length negative");
    visit_number(static_cast<DType>(dtype), [&](auto zero) {
      auto* first = static_cast<decltype(zero)*>(values);
      *count = TableParser(text, bytes, separator).parse(first_line, columns, first) - first;
    });
  });
}
