// Every operator, by name.
#pragma once

#include "core/setup.h"

namespace mxl {

// A kind of operator. Records are never freed.
class Record {
 public:
  // `names` are space-separated; the first is the one written to graph files.
  Record(std::string_view names, std::string_view description);
  virtual ~Record() = default;

  // `num_inputs` is as for Setup::parse.
  virtual Op create(int num_inputs, Span<mxl_attr> attrs) const;
  // With the default attributes.
  Description describe() const;

  const std::string name, doc;

 protected:
  virtual Ref<Operator> construct() const = 0;
};

const Record& find_record(std::string_view name);
std::vector<std::string> operator_names();

// Registers T, constructed from `args`, when the library loads:
//   const bool registered = define<Clip>("clip", "Limits the values to a range.");
template <class T, class... Args>
bool define(std::string_view names, std::string_view doc, Args... args) {
  const auto factory = [args...] { return make_ref<T>(args...); };
  using Factory = decltype(factory);
  struct Typed : Record {
    Typed(std::string_view all_names, std::string_view text, Factory make)
        : Record(all_names, text), factory_(make) {}
    Ref<Operator> construct() const override { return factory_(); }
    Factory factory_;
  };
  return new Typed(names, doc, factory);
}

// create_op("sum", 1, {{"axis", 0}})
Op create_op(std::string_view name, int num_inputs, std::initializer_list<Attr> attrs = {});

// For passes, which see operators from outside: the value of an attribute, and a copy of a
// registered operator with one attribute changed.
std::string attribute_text(const Operator& op, std::string_view key);
template <class T>
T attribute(const Operator& op, const char* key) {
  T value{};
  codec<T>().read(Attr(key, attribute_text(op, key).c_str()), &value);
  return value;
}
Op with_attribute(const Operator& op, const Attr& changed);

}  // namespace mxl
