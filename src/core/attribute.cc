#include "core/attribute.h"

#include <charconv>

namespace mxl {
namespace {

using std::string_view;

string_view trim(string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == text.npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

template <class T>
bool parse_all(string_view text, T& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size();
}

std::optional<Scalar> parse_number(string_view text) {
  text = trim(text);
  if (text == "True" || text == "true") return 1;
  if (text == "False" || text == "false") return 0;
  if (!text.empty() && text.back() == 'L') text.remove_suffix(1);  // as Python 2 wrote integers
  if (int64_t whole; parse_all(text, whole)) return whole;
  if (double real; parse_all(text, real)) return real;
  return {};
}

std::optional<Scalar> read_number(const mxl_attr& attr) {
  if (attr.kind == MXL_INTEGER) return attr.value.integer;
  if (attr.kind == MXL_REAL) return attr.value.real;
  return attr.kind == MXL_TEXT ? parse_number(attr.value.text) : std::nullopt;
}

bool take(const Scalar& number, Scalar& field) { return field = number, true; }
bool take(const Scalar& number, double& field) { return field = number.real(), true; }
bool take(const Scalar& number, int64_t& field) {
  return field = number.whole(), number.is_whole();
}
bool take(const Scalar& number, bool& field) {
  field = number.real() == 1;
  return field || number.real() == 0;
}
bool take(const Scalar& number, std::optional<int64_t>& field) {
  return take(number, field.emplace());
}

template <class T>
bool read(const mxl_attr& attr, T& field) {
  const std::optional<Scalar> number = read_number(attr);
  return number && take(*number, field);
}

template <class T, int N>
bool read(const mxl_attr& attr, SmallVector<T, N>& field) {
  field.clear();
  if (attr.kind == MXL_INTEGERS) return field.append(Span(attr.value.integers, attr.count)), true;
  if (attr.kind != MXL_TEXT) return take(*read_number(attr), field.emplace_back());
  string_view rest = trim(attr.value.text);
  if (rest.size() >= 2 &&
      ((rest[0] == '(' && rest.back() == ')') || (rest[0] == '[' && rest.back() == ']'))) {
    rest = trim(rest.substr(1, rest.size() - 2));
  }
  while (!rest.empty()) {
    const string_view item = rest.substr(0, rest.find(','));
    rest = trim(rest.substr(std::min(rest.size(), item.size() + 1)));
    T& value = field.emplace_back();
    if (!std::is_arithmetic_v<T> && trim(item) == "None") continue;
    const std::optional<Scalar> number = parse_number(item);
    if (!number || !take(*number, value)) return false;
  }
  return true;
}

bool read(const mxl_attr& attr, std::string& field) { return field = to_text(attr), true; }

bool read(const mxl_attr& attr, DType& field) {
  for (int i = 0; attr.kind == MXL_TEXT && i <= MXL_BOOL; ++i) {
    if (string_view(attr.value.text) == kDTypeNames[i]) return field = DType(i), true;
  }
  return false;
}

bool read(const mxl_attr& attr, Device& field) {
  if (attr.kind != MXL_TEXT) return false;
  const string_view text = attr.value.text, name = text.substr(0, text.find('('));
  if (text.empty()) return true;
  const int type = name == "cpu"          ? MXL_CPU
                   : name == "gpu"        ? MXL_GPU
                   : name == "cpu_pinned" ? MXL_CPU_PINNED
                   : name == "cpu_shared" ? MXL_CPU_SHARED
                                          : 0;
  int64_t id;
  if (!type || text.back() != ')') return false;
  if (!parse_all(text.substr(name.size() + 1, text.size() - name.size() - 2), id)) return false;
  return field = Device::checked(type, id), true;
}

template <class T>
bool read(const mxl_attr& attr, std::optional<T>& field) {
  if (is_none(attr)) return field.reset(), true;
  if constexpr (std::is_same_v<T, Scalar>) {
    return read(attr, field.emplace(0));
  } else {
    return read(attr, field.emplace());
  }
}

template <class T>
std::string spell(const T& field) {
  return to_text(field);
}
template <class T>
std::string spell(const std::optional<T>& field);
template <class T, int N>
std::string spell(const SmallVector<T, N>& field) {
  std::string text;
  for (const T& item : field) text += (text.empty() ? "" : ", ") + spell(item);
  return "(" + text + (field.size() == 1 ? ",)" : ")");
}
template <class T>
std::string spell(const std::optional<T>& field) {
  return field ? spell(*field) : "None";
}

template <class T>
constexpr Codec make_codec(const char* type_name, bool takes_none = false) {
  return {type_name, takes_none,
          [](const mxl_attr& attr, void* field) { return read(attr, *static_cast<T*>(field)); },
          [](const void* field) { return spell(*static_cast<const T*>(field)); }};
}

}  // namespace

#define MXL_CODEC(T, ...)                                       \
  template <>                                                   \
  const Codec& codec<T>() {                                     \
    static constexpr Codec result = make_codec<T>(__VA_ARGS__); \
    return result;                                              \
  }
#define MXL_CODECS(T, name) \
  MXL_CODEC(T, name)        \
  MXL_CODEC(std::optional<T>, name " or None", true)

MXL_CODECS(bool, "bool")
MXL_CODECS(int64_t, "int")
MXL_CODECS(double, "float")
MXL_CODECS(Scalar, "number")
MXL_CODECS(DType, "dtype")
MXL_CODECS(Ints, "tuple of int")
MXL_CODECS(Reals, "tuple of float")
MXL_CODEC(OptionalInts, "tuple of (int or None)")
MXL_CODEC(Device, "context")
MXL_CODEC(std::string, "str")

std::string to_text(const mxl_attr& attr) {
  if (attr.kind == MXL_TEXT) return attr.value.text;
  if (attr.kind == MXL_INTEGERS) return to_text(Span(attr.value.integers, attr.count));
  return attr.kind == MXL_REAL ? to_text(attr.value.real) : to_text(attr.value.integer);
}

bool is_none(const mxl_attr& attr) {
  return attr.kind == MXL_TEXT && string_view(attr.value.text) == "None";
}

void for_each_word(string_view words, FunctionRef<void(string_view)> visit) {
  while (!words.empty()) {
    const string_view word = words.substr(0, words.find(' '));
    visit(word);
    words.remove_prefix(std::min(words.size(), word.size() + 1));
  }
}

}  // namespace mxl
