#include "ops/where.h"

#include <cstring>

#include "kernels/choose.h"

namespace mxl {
namespace {

struct Where : Operator {
  // A side without an input is all zeros.
  const bool has_yes, has_no;
  Where(bool yes, bool no) : has_yes(yes), has_no(no) {}

  void configure(Setup& s) override {
    s.index("condition");
    s.input("x", has_yes);
    s.input("y", has_no);
    s.traits.computes = Computes::any;
    s.traits.partial_shapes = s.traits.in_place = true;
  }

  void infer_shapes(Shapes& s) const override {
    const int last = s.num_inputs() - 1;
    s.input(last, s.in(1));
    if (s.in(0).rank() > 1) s.input(1, s.in(0));
    for (int i : {1, last, 1}) s.same(i, 0);
    if (!s.has_rank(1)) return;
    s.input(0, s.in(0).rank() == 1 && s.in(1).rank() > 1 ? Shape{s.in(1)[0]} : s.in(1));
  }

  template <class T>
  void select(const Array& condition, const T* yes, const T* no, T* out, int64_t size) const {
    constexpr int64_t kPiece = 1024;
    static const T zeros[kPiece] = {};
    const int64_t width = size / condition.size();
    const Array row_flags = width > 1 ? condition.converted(DType::boolean) : Array();
    parallel_for(size, 2, [&](int64_t begin, int64_t end) {
      uint8_t flags[kPiece];
      for (int64_t first = begin; first < end; first += kPiece) {
        const int64_t count = std::min(kPiece, end - first);
        if (width == 1) {
          convert_elements(condition.data() + first * item_size(condition.dtype()),
                           condition.dtype(), flags, DType::boolean, count);
        }
        for (int64_t row = first / width, done = 0; width > 1 && done < count; ++row) {
          const int64_t next = std::min(count, (row + 1) * width - first);
          std::memset(flags + done, row_flags.data<uint8_t>()[row], next - done);
          done = next;
        }
        MXL_KERNEL(choose, T)(flags, has_yes ? yes + first : zeros, has_no ? no + first : zeros,
                              out + first, count);
      }
    });
  }

  void run(const Inputs& in, const Arrays& out) const override {
    visit_size(out[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* target = out[0].mutable_data<T>();
      select(in[0], in[1].data<T>(), in[in.size() - 1].data<T>(), target, out[0].size());
    });
  }

  void gradient(Backward& b) const override {
    for (int i = 1; i < b.num_inputs(); ++i) {
      const bool is_yes = has_yes && i == 1;
      if (b.wants(i)) b.give(i, invoke(make_op<Where>(name, is_yes, !is_yes), {b.in(0), b.head()}));
    }
  }
};

const bool registered = define<Where>(
    "where",
    "x where the condition is not 0, and y elsewhere. A vector condition picks whole rows.", true,
    true);

}  // namespace

Array where(const Array& condition, const Array& yes, const Array& no) {
  return invoke(make_op<Where>("where", true, true), {condition, yes, no});
}

Array zeroed(const Array& condition, const Array& x) {
  return invoke(make_op<Where>("where", false, true), {condition, x});
}

}  // namespace mxl
