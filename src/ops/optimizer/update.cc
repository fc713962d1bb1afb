// MXNet's update operators. One struct serves every rule in every form: for one weight or several,
// with or without a float32 master copy, and with rates from attributes or from arrays.
#include <cmath>

#include "ops/ops.h"
#include "ops/optimizer/batch.h"

namespace mxl {
namespace {

using H = Hyperparameters;
using Rule = UpdateRule;
constexpr double kRequired = NAN;

// An attribute. The forms for several weights take `plural` instead, with a value for each.
struct Setting {
  const char* name;
  double H::* field;
  double value;
  const char* doc;
  const char* plural = nullptr;

  constexpr Setting at(double fallback) const { return {name, field, fallback, doc, plural}; }
  constexpr Setting called(const char* other) const { return {other, field, value, doc, other}; }
};

constexpr Setting kLr{"lr", &H::lr, kRequired, "The learning rate.", "lrs"};
constexpr Setting kWd{"wd", &H::wd, 0, "The weight decay.", "wds"};
constexpr Setting kEta{"eta", &H::eta, kRequired, "Multiplies the whole step.", "etas"};
constexpr Setting kT{"t", &H::t, kRequired, "The number of this update, from 1.", "step_count"};
constexpr Setting kRescale{"rescale_grad", &H::rescale_grad, 1, "Multiplies the gradient."};
constexpr Setting kClip{"clip_gradient", &H::clip_gradient, -1,
                        "Unless negative, bounds each element of the rescaled gradient."};
constexpr Setting kClipWeights{"clip_weights", &H::clip_weights, -1,
                               "Unless negative, bounds each new weight."};
constexpr Setting kMomentum{"momentum", &H::momentum, 0, "The share of mom that is kept."};
constexpr Setting kBeta1{"beta1", &H::beta1, 0.9, "The decay of the mean gradient."};
constexpr Setting kBeta2{"beta2", &H::beta2, 0.999, "The decay of the mean squared gradient."};
constexpr Setting kGamma1{"gamma1", &H::beta1, 0.95, "The decay of the gradient's averages."};
constexpr Setting kGamma2{"gamma2", &H::beta2, 0.9, "The share of delta that is kept."};
constexpr Setting kEpsilon{"epsilon", &H::epsilon, 1e-8, "Keeps the divisor above zero."};
constexpr Setting kWdLh{"wd_lh", &H::wd_lh, 0, "Weight decay that bypasses the momentum."};
constexpr Setting kLamda1{"lamda1", &H::lamda1, 0.01, "The strength of the L1 penalty."};
constexpr Setting kBeta{"beta", &H::beta, 1, "Damps the first updates of each element."};

struct Method {
  Rule rule;
  std::vector<const char*> states;
  std::vector<Setting> settings;
  const char* hints = "";
};

const Method kSgd{Rule::sgd, {}, {kLr, kWd, kRescale, kClip}, "lazy_update"};
const Method kSgdMom{Rule::sgd_mom, {"mom"}, {kLr, kMomentum, kWd, kRescale, kClip}, "lazy_update"};
const Method kNag{Rule::nag_mom, {"mom"}, {kLr, kMomentum, kWd, kRescale, kClip}};
const Method kSignSgd{Rule::signsgd, {}, {kLr, kWd, kRescale, kClip}};
const Method kSignum{Rule::signum, {"mom"}, {kLr, kMomentum, kWd, kRescale, kClip, kWdLh}};
const Method kAdam{Rule::adam,
                   {"mean", "var"},
                   {kLr, kBeta1, kBeta2, kEpsilon, kWd, kRescale, kClip},
                   "lazy_update"};
const Method kAdamW{
    Rule::adamw, {"mean", "var"}, {kLr, kBeta1, kBeta2, kEpsilon, kWd, kEta, kClip}};
const Method kRmsProp{
    Rule::rmsprop, {"n"}, {kLr, kGamma1, kEpsilon, kWd, kRescale, kClip, kClipWeights}};
const Method kRmsPropAlex{Rule::rmspropalex,
                          {"n", "g", "delta"},
                          {kLr, kGamma1, kGamma2, kEpsilon, kWd, kRescale, kClip, kClipWeights}};
const Method kFtrl{Rule::ftrl, {"z", "n"}, {kLr, kLamda1, kBeta, kWd, kRescale, kClip}};
const Method kFtml{
    Rule::ftml,
    {"d", "v", "z"},
    {kLr, kBeta1.at(0.6), kBeta2, kEpsilon, kT, kWd, kRescale, kClip.called("clip_grad")}};
const Method kLambPhase1{
    Rule::lamb,
    {"mean", "var"},
    {kBeta1, kBeta2, kEpsilon.at(1e-6), kT, kWd.at(kRequired), kRescale, kClip}};
const Method kLamb{
    Rule::lamb,
    {"mean", "var"},
    {kLr.called("learning_rates"), kBeta1, kBeta2, kEpsilon.at(1e-6), kWd, kRescale, kClip, kT}};

enum Form { kSingle = 0, kMaster = 1, kMulti = 2, kPreloaded = 4 | kMulti };

// The inputs are, for each weight: itself, its gradient, its states and any master copy. After them
// come the arrays of rates of a preloaded form, or AdamW's scale.
struct Update : Operator {
  const Method& method;
  const bool has_master, is_multi, is_preloaded;
  const int width;  // the inputs for each weight
  int64_t num_weights = 1;
  H common;
  SmallVector<std::pair<double H::*, Reals>, 3> own;  // values for each weight

  Update(const Method* chosen, int form)
      : method(*chosen),
        has_master(form & kMaster),
        is_multi(form & kMulti),
        is_preloaded((form & kPreloaded) == kPreloaded),
        width(2 + method.states.size() + has_master) {
    common.decays_new_weight = has_master;
    for (const Setting& setting : method.settings) {
      common.*setting.field = std::isnan(setting.value) ? 0 : setting.value;
      if (is_multi && setting.plural && !is_preloaded) own.push_back({setting.field, {}});
    }
  }

  bool has_scale() const { return method.rule == Rule::adamw; }
  virtual bool writes_master() const { return true; }
  virtual void configure_more(Setup&, const Setting& /*after*/) {}

  void configure(Setup& s) override {
    is_multi ? configure_many(s) : configure_one(s);
    s.traits.keeps = Keeps::nothing;
    s.traits.partial_shapes = s.traits.in_place = true;
    s.traits.impure = width > 2;
  }

  void configure_one(Setup& s) {
    s.input("weight");
    s.input("grad");
    for (const char* state : method.states) s.state(state);
    if (has_master) writes_master() ? s.state("weight32") : s.input("weight32");
    if (has_scale()) s.index("rescale_grad");
    for (const Setting& setting : method.settings) {
      double& field = common.*setting.field;
      std::isnan(setting.value) ? s.required(setting.name, field, setting.doc)
                                : s.attr(setting.name, field, setting.doc);
      configure_more(s, setting);
    }
    s.hints(method.hints);
  }

  void configure_many(Setup& s) {
    auto* list = own.begin();
    for (const Setting& setting : method.settings) {
      if (!setting.plural) s.attr(setting.name, common.*setting.field, setting.doc);
      if (setting.plural && !is_preloaded) s.required(setting.plural, list++->second, setting.doc);
      configure_more(s, setting);
    }
    const char* key = method.rule == Rule::lamb ? "num_tensors" : "num_weights";
    s.attr(key, num_weights, "The number of weights.");
    const int extra = is_preloaded ? 2 : has_scale(), per_weight = s.given_inputs() - extra;
    const int count = s.variadic(nullptr, [&](int i) {
      return i >= per_weight ? Role::index : i % width < 2 ? Role::data : Role::state;
    });
    s.check(per_weight > 0 && per_weight % width == 0 && per_weight / width == num_weights, key,
            " is ", num_weights, ", but there are ", count, " inputs; it takes ", width,
            " for each weight and ", extra, " more");
    for (const auto& [field, values] : own) {
      s.check(values.size() == num_weights, "each list needs a value for each of the ", num_weights,
              " weights, but one has ", values.size());
    }
    s.outputs(num_weights);
  }

  void infer_shapes(Shapes& s) const override {
    for (int i = 0; i < num_weights; ++i) s.same(i * width, i);
    for (int i = 0; i < num_weights * width; ++i) s.input(i, s.out(i / width));
    for (int i = num_weights * width; i < s.num_inputs(); ++i) {
      const int64_t wanted = is_preloaded ? num_weights : 1;
      if (!s.in(i).is_known()) s.input(i, {wanted});
      require(s.in(i).elements() == wanted, s.input_name(i), " must have ", wanted,
              " elements, but has the shape ", s.in(i));
    }
  }

  void infer_dtypes(DTypes& d) const override {
    for (int i = 0; i < num_weights * width; ++i) {
      const bool is_wide = has_master && i % width >= 2;
      d.input(i, is_wide ? DType::float32 : d.in(i / width * width));
    }
    for (int i = 0; i < num_weights; ++i) {
      d.output(i, has_master && !writes_master() ? DType::float32 : d.in(i * width));
    }
  }

  // Only its own weight can be overwritten as a result is made; another may not have been read.
  void compute(const Inputs& in, Arrays& out) const override {
    bool is_safe = true;
    for (int i = 0; is_multi && i < out.size(); ++i) {
      is_safe &= !out[i] || out[i].data() == in[i * width].data();
    }
    if (is_safe) return Operator::compute(in, out);
    Arrays results;
    for (const Array& y : out) results.emplace_back(y.type());
    Operator::compute(in, results);
    for (int i = 0; i < out.size(); ++i) out[i].assign(results[i]);
  }

  // The values that are stepped from.
  const Array& source(const Inputs& in, int weight) const {
    return in[weight * width + (has_master ? width - 1 : 0)];
  }

  std::vector<H> hyperparameters(const Inputs& in) const {
    std::vector<H> all(num_weights, common);
    const auto from_end = [&](int i) { return in[in.size() - i].converted(DType::float64); };
    const Array last = is_preloaded || has_scale() ? from_end(1) : Array();
    const Array lrs = is_preloaded ? from_end(2) : Array();
    for (int i = 0; i < num_weights; ++i) {
      for (const auto& [field, values] : own) all[i].*field = values[i];
      if (is_preloaded) all[i].lr = lrs.data<double>()[i], all[i].wd = last.data<double>()[i];
      if (has_scale()) all[i].rescale_grad = *last.data<double>();
    }
    return all;
  }

  // Applies the rule to every weight, with the results going to `targets`.
  void apply(const Inputs& in, const std::vector<H>& hyper, const Inputs& targets) const {
    UpdateBatch batch(method.rule);
    Arrays grads;
    for (int i = 0; i < num_weights; ++i) {
      grads.push_back(in[i * width + 1].converted(targets[i].dtype()));
      batch.add(hyper[i], source(in, i), grads.back(), in, i * width + 2, targets[i]);
    }
    batch.run();
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const std::vector<H> hyper = hyperparameters(in);
    // Loss scaling reports an overflow by such a scale, and the step is then left out.
    if (has_scale() && (hyper[0].rescale_grad == 0 || !std::isfinite(hyper[0].rescale_grad))) {
      for (int i = 0; i < num_weights; ++i) out[i].assign(in[i * width]);
      return;
    }
    Inputs targets;
    for (int i = 0; i < num_weights; ++i) targets.push_back(has_master ? source(in, i) : out[i]);
    apply(in, hyper, targets);
    for (int i = 0; has_master && i < num_weights; ++i) out[i].assign(targets[i]);
  }
};

// ---- LAMB scales each weight's step by the ratio of the norms of the weight and the step. ----

struct TrustRatio {
  double lower_bound = -1, upper_bound = -1;

  void configure(Setup& s) {
    s.attr("lower_bound", lower_bound, "Unless negative, the least that the weight's norm counts.");
    s.attr("upper_bound", upper_bound, "Unless negative, the most that the weight's norm counts.");
  }

  // The plain step along a direction of this norm.
  H step(double lr, double weight_norm, double direction_norm) const {
    if (lower_bound >= 0) weight_norm = std::max(weight_norm, lower_bound);
    if (upper_bound >= 0) weight_norm = std::min(weight_norm, upper_bound);
    H hyper;
    hyper.lr = weight_norm == 0 || direction_norm == 0 ? lr : lr * weight_norm / direction_norm;
    return hyper;
  }
};

// For one weight this gives the direction; for several, the new weights.
struct Lamb : Update {
  bool bias_correction = true;
  TrustRatio ratio;

  using Update::Update;
  bool writes_master() const override { return is_multi; }

  void configure_more(Setup& s, const Setting& after) override {
    if (is_multi && after.field == &H::rescale_grad) ratio.configure(s);
    if (after.field != &H::t) return;
    s.attr("bias_correction", bias_correction, "Whether to allow for the averages starting at 0.");
  }

  void run(const Inputs& in, const Arrays& out) const override {
    std::vector<H> hyper = hyperparameters(in);
    for (H& each : hyper) each.t *= bias_correction;
    Inputs sources;
    Arrays directions;
    for (int i = 0; i < num_weights; ++i) {
      sources.push_back(source(in, i));
      directions.push_back(is_multi ? sources[i].empty_like() : out[i]);
    }
    apply(in, hyper, directions);
    if (!is_multi) return;
    const std::vector<double> sizes = sums_of_squares(sources), steps = sums_of_squares(directions);
    UpdateBatch batch(Rule::sgd);
    for (int i = 0; i < num_weights; ++i) {
      batch.add(ratio.step(hyper[i].lr, std::sqrt(sizes[i]), std::sqrt(steps[i])), sources[i],
                directions[i], {}, 0, has_master ? sources[i] : out[i]);
    }
    batch.run();
    for (int i = 0; has_master && i < num_weights; ++i) out[i].assign(sources[i]);
  }
};

struct LambPhase2 : Operator {
  const bool has_master;
  double lr = 0;
  TrustRatio ratio;

  explicit LambPhase2(int form) : has_master(form & kMaster) {}

  void configure(Setup& s) override {
    for (const char* input : {"weight", "g", "r1", "r2"}) s.input(input);
    if (has_master) s.input("weight32");
    s.required("lr", lr, kLr.doc);
    ratio.configure(s);
    s.traits.keeps = Keeps::nothing;
    s.traits.in_place = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.same(0, 0);
    s.input(1, s.in(0));
    if (has_master) s.input(4, s.in(0));
    require(s.in(2).elements() == 1 && s.in(3).elements() == 1,
            "r1 and r2 must have one element each, but have the shapes ", s.in(2), " and ",
            s.in(3));
  }

  void infer_dtypes(DTypes& d) const override {
    d.same(0, 0);
    for (int i = 1; i < d.num_inputs(); ++i) d.input(i, has_master ? DType::float32 : d.in(0));
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const auto norm = [&](int i) { return *in[i].converted(DType::float64).data<double>(); };
    const Array weight = in[has_master ? 4 : 0].converted(out[0].dtype());
    const Array direction = in[1].converted(out[0].dtype());
    UpdateBatch batch(Rule::sgd);
    batch.add(ratio.step(lr, norm(2), norm(3)), weight, direction, {}, 0, out[0]);
    batch.run();
  }
};

// Registers `name` in these forms, with MXNet's prefixes after any leading underscore.
bool define_forms(std::string_view name, std::string_view doc, const Method& method,
                  std::initializer_list<int> forms) {
  const bool is_internal = name[0] == '_';
  for (const int form : forms) {
    std::string prefix = is_internal ? "_" : "", text(doc);
    if ((form & kPreloaded) == kPreloaded) prefix += "preloaded_";
    if (form & kMulti) prefix += "multi_";
    if (form & kMaster) prefix += "mp_";
    if (form & kMaster) text += " It steps from weight32, a float32 copy of the weight.";
    if (form & kMulti) {
      text += " The inputs are, for each weight in turn: weight, grad";
      for (const char* state : method.states) text += join(", ", state);
      text += form & kMaster ? ", weight32." : ".";
      if ((form & kPreloaded) == kPreloaded) text += " The arrays lrs and wds come last.";
      if (method.rule == Rule::adamw) text += " The array rescale_grad comes last.";
    }
    const std::string full_name = prefix + std::string(name.substr(is_internal));
    method.rule == Rule::lamb ? define<Lamb>(full_name, text, &method, form)
                              : define<Update>(full_name, text, &method, form);
  }
  return true;
}

const std::initializer_list<int> kEveryForm = {kSingle,          kMaster,    kMulti,
                                               kMulti | kMaster, kPreloaded, kPreloaded | kMaster};

const bool registered[] = {
    define_forms("sgd_update", "A step of gradient descent: weight - lr * (grad + wd * weight).",
                 kSgd, kEveryForm),
    define_forms("sgd_mom_update", "A step of gradient descent with momentum, which changes mom.",
                 kSgdMom, kEveryForm),
    define_forms("nag_mom_update", "A step with Nesterov momentum, which changes mom.", kNag,
                 {kSingle, kMaster}),
    define_forms("signsgd_update", "A step of size lr against the sign of the gradient.", kSignSgd,
                 {kSingle}),
    define_forms("signum_update", "A step of size lr along the sign of mom, which it changes.",
                 kSignum, {kSingle}),
    define_forms("adam_update", "A step of Adam without bias correction; it changes mean and var.",
                 kAdam, {kSingle}),
    define_forms("_adamw_update",
                 "A step of Adam with decoupled weight decay; it changes mean and var. Nothing "
                 "changes if rescale_grad is zero or not finite.",
                 kAdamW, {kSingle, kMaster, kMulti, kMulti | kMaster}),
    define_forms("rmsprop_update", "A step of RMSProp, which changes the mean square n.", kRmsProp,
                 {kSingle}),
    define_forms("rmspropalex_update",
                 "A step of centred RMSProp with momentum, which changes n, g and delta.",
                 kRmsPropAlex, {kSingle}),
    define_forms("ftrl_update", "A step of FTRL-Proximal, which changes z and n.", kFtrl,
                 {kSingle}),
    define_forms("ftml_update", "A step of Follow the Moving Leader, which changes d, v and z.",
                 kFtml, {kSingle}),
    define_forms("lamb_update_phase1", "The direction of a step of LAMB; it changes mean and var.",
                 kLambPhase1, {kSingle, kMaster}),
    define_forms("_lamb_update", "A whole step of LAMB, which changes mean and var.", kLamb,
                 {kMulti, kMulti | kMaster}),
    define<LambPhase2>("lamb_update_phase2",
                       "weight - lr * r1 / r2 * g, where r1 and r2 are the norms of weight and g.",
                       kSingle),
    define<LambPhase2>("mp_lamb_update_phase2",
                       "As lamb_update_phase2, but from weight32, a float32 copy of the weight.",
                       kMaster),
};

// ---- What mx.optimizer calls ----

// The weights are states here: as `out` they would each be checked for overlap with every input.
struct OptimizerStep : Operator {
  Rule rule = Rule::sgd;
  H common;

  int width() const { return 2 + num_states(rule); }

  void configure(Setup& s) override {
    s.choice("rule", rule,
             "sgd sgd_mom nag_mom signsgd signum adam adamw adamax adagrad adadelta rmsprop "
             "rmspropalex ftrl ftml",
             "The rule of the update.");
    for (const Setting& setting : {kRescale, kMomentum, kClip, kBeta1, kBeta2, kEpsilon,
                                   kClipWeights, kWdLh, kLamda1, kBeta}) {
      s.attr(setting.name, common.*setting.field, setting.doc);
    }
    const int count = s.variadic(nullptr, [&](int i) {
      return i == 0 ? Role::index : (i - 1) % width() == 1 ? Role::data : Role::state;
    });
    s.check((count - 1) % width() == 0, "the rule takes ", width(), " arrays for each weight");
    s.traits.keeps = Keeps::nothing;
    s.traits.impure = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.input(0, {3, (s.num_inputs() - 1) / width()});
    for (int i = 1; i < s.num_inputs(); ++i) {
      const Shape& weight = s.in(i - (i - 1) % width());
      require(s.in(i) == weight, "a weight of shape ", weight,
              " cannot have a gradient or a state of shape ", s.in(i));
    }
    s.output({0});
  }

  void infer_dtypes(DTypes& d) const override {
    d.input(0, DType::float64);
    for (int i = 1; i < d.num_inputs(); ++i) d.input(i, d.in(i - (i - 1) % width()));
    d.output(DType::float32);
  }

  void compute(const Inputs& in, Arrays& out) const override {
    Arrays none;
    Operator::compute(in, none);
    out[0].allocate(device(in));
  }

  void run(const Inputs& in, const Arrays&) const override {
    const int64_t count = in[0].shape(1);
    const double* rates = in[0].data<double>();
    UpdateBatch batch(rule);
    H hyper = common;
    hyper.decays_new_weight = true;
    for (int i = 0, first = 1; i < count; ++i, first += width()) {
      hyper.lr = rates[i], hyper.wd = rates[count + i], hyper.t = rates[2 * count + i];
      batch.add(hyper, in[first], in[first + 1], in, first + 2, in[first]);
    }
    batch.run();
  }
};

const bool step_registered = define<OptimizerStep>(
    "_optimizer_step",
    "Updates many weights in place, and returns an empty array. The first input has three float64 "
    "rows: the learning rate, weight decay and update count of each weight. Then come, for each "
    "weight in turn, itself, its gradient and the rule's states.");

}  // namespace
}  // namespace mxl
