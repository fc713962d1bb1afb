#include "core/setup.h"

namespace mxl {
namespace {

constexpr int64_t kMostOutputs = 1 << 20;

std::string listed(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ", ") + name;
  return text;
}

}  // namespace

std::vector<std::string> Description::used_inputs() const {
  std::vector<std::string> names;
  for (const Input& input : inputs) {
    if (input.is_used) names.push_back(input.name);
  }
  return names;
}

Description describe(const Operator& op) {
  Description description;
  // Describing only reads the fields.
  auto& described = const_cast<Operator&>(op);
  Setup setup(described, op.num_inputs(), {}, &description);
  described.configure(setup);
  if (description.outputs.empty()) description.outputs = {"output"};
  return description;
}

Setup::Setup(Operator& op, int num_inputs, Span<mxl_attr> attrs, Description* description)
    : traits(description ? described_traits_ : op.traits),
      op_(op),
      given_inputs_(num_inputs),
      attrs_(attrs),
      unread_(attrs.size()),
      description_(description) {
  for (const mxl_attr& attr : attrs) unread_keys_.emplace_back(attr.key);
}

void Setup::parse(Operator& op, int num_inputs, Span<mxl_attr> attrs) {
  Setup(op, num_inputs, attrs, nullptr).run();
}

void Setup::adopt(Operator& op, int num_inputs) {
  op.roles.clear();  // it may be a changed copy of another
  op.num_outputs = op.num_visible = 0;
  Setup setup(op, num_inputs, {}, nullptr);
  setup.fields_are_set_ = true;
  setup.run();
}

void Setup::run() {
  try {
    try {
      op_.configure(*this);
    } catch (const Error&) {
      refuse_unread();  // a misspelt attribute is the likelier cause
      throw;
    }
    if (op_.num_outputs == 0) output("output");
    if (unread_ > 0) refuse_unread();
  } catch (Error& error) {
    error.add_context(op_.name);
    throw;
  }
}

void Setup::refuse_unread() const {
  std::vector<std::string> valid;
  for (const auto& attribute : describe(op_).attributes) valid.push_back(attribute.name);
  for (std::string_view key : unread_keys_) {
    bool is_valid = !key.data() || key.substr(0, 2) == "__";
    for (const std::string& name : valid) is_valid |= name == key;
    if (is_valid) continue;
    require(valid.empty(), "there is no attribute '", key, "'; the attributes are ", listed(valid));
    warn(join(op_.name, " has no attributes, and ignores '", key, "'"));
  }
}

void Setup::describe_input(std::string_view name, bool used) {
  description_->inputs.push_back({std::string(name), used});
}

int Setup::variadic(const char* count_key) {
  return variadic(count_key, [](int) { return Role::data; });
}

int Setup::variadic(const char* count_key, FunctionRef<Role(int)> role) {
  int64_t count = given_inputs_;
  if (count_key) attr(count_key, count, "The number of inputs; it need not be given.");
  check(count >= 1, "at least one input is needed");
  check(count == given_inputs_, count_key, " is ", count, ", but there are ", given_inputs_,
        " inputs");
  if (description_) description_->is_variadic = true;
  for (int i = 0; i < count; ++i) add_input(description_ ? join("arg", i) : "", role(i), true);
  return static_cast<int>(count);
}

const mxl_attr* Setup::take(std::string_view name, bool takes_none, bool is_required) {
  for (int i = 0; unread_ > 0 && i < attrs_.size(); ++i) {
    if (unread_keys_[i] != name) continue;
    unread_keys_[i] = {};
    --unread_;
    if (takes_none || !is_none(attrs_[i])) return &attrs_[i];
  }
  require(!is_required || fields_are_set_, "the attribute '", name, "' is required");
  return nullptr;
}

void Setup::visit(std::string_view name, void* field, const Codec& codec, const char* doc,
                  bool is_required) {
  if (description_) {
    description_->attributes.push_back(
        {std::string(name), codec.type_name, codec.spell(field), doc, is_required});
  } else if (const mxl_attr* attr = take(name, codec.takes_none, is_required)) {
    if (codec.read(*attr, field)) return;
    fail(MXL_VALUE_ERROR, "'", to_text(*attr), "' is not valid for ", name, " (", codec.type_name,
         ")");
  }
}

int Setup::choose(std::string_view name, int current, const char* options, const char* doc,
                  bool is_required) {
  const auto words = [&] {
    std::vector<std::string> all;
    for_each_word(options, [&](std::string_view word) { all.emplace_back(word); });
    return all;
  };
  if (description_) {
    description_->attributes.push_back(
        {std::string(name), "one of " + listed(words()), words()[current], doc, is_required});
    return current;
  }
  const mxl_attr* attr = take(name, false, is_required);
  if (!attr) return current;
  const std::string given = to_text(*attr);
  int position = 0, found = -1;
  for_each_word(options, [&](std::string_view word) {
    if (word == given) found = position;
    ++position;
  });
  if (found < 0)
    fail(MXL_VALUE_ERROR, name, " must be one of ", listed(words()), ", not '", given, "'");
  return found;
}

void Setup::hints(const char* names) {
  if (unread_ == 0 && !description_) return;
  for_each_word(names, [&](std::string_view name) {
    take(name, true, false);
    if (!description_) return;
    description_->attributes.push_back({std::string(name), "", "None", "Has no effect.", false});
  });
}

void Setup::output(std::string_view name, bool visible) {
  if (description_) {
    description_->outputs.emplace_back(name);
  } else {
    ++op_.num_outputs;
    op_.num_visible += visible;
  }
}

void Setup::outputs(int64_t count) {
  check(count >= 1 && count <= kMostOutputs, "the number of outputs must be from 1 to ",
        kMostOutputs, ", not ", count);
  for (int i = 0; i < std::min(count, kMostOutputs); ++i) {
    output(description_ ? join("output", i) : "");
  }
}

}  // namespace mxl
