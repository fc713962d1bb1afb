#include "core/registry.h"

#include <algorithm>
#include <unordered_map>

#include "platform/lock.h"

namespace mxl {
namespace {

auto& records() {
  static auto& by_name = *new std::unordered_map<std::string, const Record*>;
  return by_name;
}

}  // namespace

Record::Record(std::string_view names, std::string_view description)
    : name(names.substr(0, names.find(' '))), doc(description) {
  Lock lock;
  for_each_word(names, [&](std::string_view alias) {
    require(!records().count(std::string(alias)), "the operator ", alias, " exists already");
  });
  for_each_word(names, [&](std::string_view alias) { records().emplace(alias, this); });
}

Op Record::create(int num_inputs, Span<mxl_attr> attrs) const {
  Ref<Operator> op = construct();
  op->name = name;
  Setup::parse(*op, num_inputs, attrs);
  return op;
}

Description Record::describe() const { return mxl::describe(*construct()); }

const Record& find_record(std::string_view name) {
  Lock lock;
  const auto found = records().find(std::string(name));
  require(found != records().end(), "there is no operator called '", name, "'");
  return *found->second;
}

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  Lock lock;
  for (const auto& entry : records()) names.push_back(entry.first);
  std::sort(names.begin(), names.end());
  return names;
}

std::string attribute_text(const Operator& op, std::string_view key) {
  for (const auto& attribute : describe(op).attributes) {
    if (attribute.name == key) return attribute.value;
  }
  return "None";
}

Op with_attribute(const Operator& op, const Attr& changed) {
  const Description description = describe(op);
  SmallVector<mxl_attr, 8> attrs{changed};
  for (const auto& attribute : description.attributes) {
    if (attribute.name != changed.key)
      attrs.push_back(Attr(attribute.name.c_str(), attribute.value.c_str()));
  }
  return find_record(op.name).create(op.num_inputs(), attrs);
}

Op create_op(std::string_view name, int num_inputs, std::initializer_list<Attr> attrs) {
  SmallVector<mxl_attr, 8> plain;
  plain.append(attrs);
  return find_record(name).create(num_inputs, plain);
}

}  // namespace mxl
