// Gluon's recurrent layers join their weights into one vector on every call. Keeping that vector
// saves the copy, and lets the RNN operator keep its packed form.
#include "graph/passes/passes.h"
#include "ops/ops.h"
#include "platform/lock.h"

namespace mxl {
namespace {

class Remembered : public Operator {
 public:
  explicit Remembered(Op join) : join_(std::move(join)) {}

  void configure(Setup& s) override {
    for (int i = 0; i < join_->num_inputs(); ++i) s.input("part");
    s.traits = join_->traits;
    s.traits.composite = true;
  }
  void infer_shapes(Shapes& s) const override { join_->infer_shapes(s); }
  void infer_dtypes(DTypes& d) const override { join_->infer_dtypes(d); }

  void compute(const Inputs& in, Arrays& out) const override {
    if (is_recorded(in)) return execute(*join_, in, out);
    auto memory = std::make_shared<Memory>();
    for (const Array& part : in) memory->stamps.push_back(stamp(part));
    std::shared_ptr<const Memory> last;
    {
      Lock lock;
      last = memory_;
    }
    if (last && last->stamps == memory->stamps && last->result.type() == out[0].type()) {
      out[0] = last->result;
      return;
    }
    execute(*join_, in, out);
    if (std::count(memory->stamps.begin(), memory->stamps.end(), nullptr)) return;
    memory->result = out[0];
    std::shared_ptr<const Memory> replaced = std::move(memory);  // freed after the lock is
    Lock lock;
    memory_.swap(replaced);
  }

 private:
  struct Memory {
    std::vector<std::shared_ptr<const Block>> stamps;
    Array result;
  };

  // The same object for as long as these elements are not written; null if that cannot be known.
  static std::shared_ptr<const Block> stamp(const Array& x) {
    const DerivedKey key{"stamp", {static_cast<int64_t>(x.byte_offset()), x.size()}};
    return x.storage().derived(key, [] { return Block(); });
  }

  const Op join_;
  mutable std::shared_ptr<const Memory> memory_;
};

}  // namespace

void remember_joined_weights(Graph& graph) {
  for (Step& step : graph.steps) {
    if (step.op->name == "_rnn_param_concat") step.op = make_op<Remembered>(step.op->name, step.op);
  }
}

}  // namespace mxl
