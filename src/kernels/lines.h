// Kernels that make several passes along one axis, as softmax and the normalisations do, are
// written once, against a "line". It is a Row if the axis is the last one, and otherwise a set of
// neighbouring Columns that are worked on together.
//
// A pass is a function of a place `at`, which covers one vector:
//   at.load(x), at.store(y, v)        the elements of a whole array
//   at.along(p), at.add_along(p, v)   those of a vector as long as the axis
//   at(each)                          a value that each line has, such as its sum
//   at.fetch_next(x)                  starts to bring the next line into the cache
#pragma once

#include <algorithm>

#include "kernels/reduce.h"
#include "kernels/simd_math.h"
#include "platform/parallel.h"

namespace mxl {
inline namespace MXL_ISA {

// Sums of more terms than this in one lane are carried over into float64.
constexpr int64_t kTermsAtOnce = 256;

template <class T>
struct Row {
  using V = Lanes<T>;
  int64_t index, first, length;

  template <class Count>
  struct Place {
    int64_t first, length, position;
    Count count;

    V load(const T* x) const { return along(x + first); }
    void store(T* y, V value) const { mxl::store(y + first + position, value, count); }
    V along(const T* p) const { return mxl::load(p + position, count); }
    void add_along(T* p, V value) const { mxl::store(p + position, along(p) + value, count); }
    void fetch_next(const T* x) const { __builtin_prefetch(x + first + length + position); }
    V operator()(V each) const { return each; }
  };

  template <class Pass>
  void for_each(Pass pass) const {
    int64_t i = 0;
    _Pragma("GCC unroll 4") for (; i + kLanes<T> <= length; i += kLanes<T>) {
      pass(Place<std::true_type>{first, length, i, {}});
    }
    if (i < length) pass(Place<int>{first, length, i, static_cast<int>(length - i)});
  }

  template <class Term>
  V sum(Term term) const {
    constexpr int64_t piece = kChains * kTermsAtOnce * kLanes<T>;
    double total = 0;
    for (int64_t i = 0; i < length; i += piece) {
      total += fold(i, std::min(length, i + piece), 0, term, [](V a, V b) { return a + b; });
    }
    return total;
  }
  // NaN is passed over.
  template <class Term>
  V max(Term term) const {
    return fold(0, length, -INFINITY, term, [](V a, V b) { return at_least(a, b); });
  }

  // For values that each line has: arithmetic on them, and arrays of them.
  template <class Function, class... Each>
  V map(Function function, Each... each) const {
    return function(each...);
  }
  V read(const T* values) const { return values[index]; }
  void write(T* values, V each) const { values[index] = each.v[0]; }

 private:
  static constexpr int kChains = 4;  // hides the latency of each step

  template <class Term, class Combine>
  T fold(int64_t i, int64_t end, V neutral, Term term, Combine combine) const {
    V chains[kChains] = {neutral, neutral, neutral, neutral};
    for (; i + kChains * kLanes<T> <= end; i += kChains * kLanes<T>) {
      MXL_UNROLL for (int c = 0; c < kChains; ++c) {
        chains[c] =
            combine(chains[c], term(Place<std::true_type>{first, length, i + c * kLanes<T>, {}}));
      }
    }
    V result = combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
    for_each_vector<T>(end - i, [&](int64_t j, auto count) {
      const V value = term(Place<decltype(count)>{first, length, i + j, count});
      result = combine(result, padded(value, count, neutral));
    });
    return fold_lanes(result, combine);
  }
};

// Has the interface of Row.
template <class T>
struct Columns {
  using V = Lanes<T>;
  static constexpr int kWidest = 256 / sizeof(T);
  int64_t index, first, length, width, stride;

  struct Each {
    T values[kWidest];
  };

  template <class Count>
  struct Place {
    int64_t offset, position, column;
    Count count;

    V load(const T* x) const { return mxl::load(x + offset, count); }
    void store(T* y, V value) const { mxl::store(y + offset, value, count); }
    V along(const T* p) const { return p[position]; }
    void add_along(T* p, V value) const { p[position] += sum_lanes(padded(value, count, V(0))); }
    void fetch_next(const T* x) const { __builtin_prefetch(x + offset + kWidest); }
    V operator()(const Each& each) const { return mxl::load(each.values + column); }
  };

  template <class Pass>
  void for_each(Pass pass) const {
    for_each(0, length, pass);
  }

  template <class Term>
  Each sum(Term term) const {
    double totals[kWidest];
    for (int64_t i = 0;; i += kTermsAtOnce) {
      const int64_t end = std::min(length, i + kTermsAtOnce);
      Each piece = fold(i, end, 0, term, [](V a, V b) { return a + b; });
      if (length <= kTermsAtOnce) return piece;
      for (int j = 0; j < width; ++j) {
        piece.values[j] = totals[j] = piece.values[j] + (i > 0 ? totals[j] : 0);
      }
      if (end == length) return piece;
    }
  }
  template <class Term>
  Each max(Term term) const {
    return fold(0, length, -INFINITY, term, [](V a, V b) { return at_least(a, b); });
  }

  template <class Function, class... More>
  Each map(Function function, const More&... each) const {
    Each result{};
    for (int j = 0; j < width; j += kLanes<T>) {
      store(result.values + j, V(function(load(each.values + j)...)));
    }
    return result;
  }
  Each read(const T* values) const {
    Each result{};
    std::copy_n(values + index, width, result.values);
    return result;
  }
  void write(T* values, const Each& each) const { std::copy_n(each.values, width, values + index); }

 private:
  template <class Pass>
  void for_each(int64_t begin, int64_t end, Pass pass) const {
    for (int64_t i = begin; i < end; ++i) {
      for_each_vector<T>(width, [&](int64_t j, auto count) {
        pass(Place<decltype(count)>{first + i * stride + j, i, j, count});
      });
    }
  }

  template <class Term, class Combine>
  Each fold(int64_t begin, int64_t end, V neutral, Term term, Combine combine) const {
    Each result = map([&] { return neutral; });
    for_each(begin, end,
             [&](auto at) { store(result.values + at.column, combine(at(result), term(at))); });
    return result;
  }
};

// The rows, or sets of columns, of an array.
template <class T>
struct Lines {
  AroundAxis extents;

  int64_t count() const { return extents.outer * ceil_div(extents.inner, Columns<T>::kWidest); }
  double elements_in_each() const {
    return (extents.length + 16.0) * std::min<int64_t>(extents.inner, Columns<T>::kWidest);
  }

  // Bodies should capture by value, which lets the compiler keep their pointers in registers.
  template <class Body>
  __attribute__((flatten, noinline)) void visit_rows(int64_t begin, int64_t end, Body body) const {
    const int64_t length = extents.length;
    for (int64_t i = begin; i < end; ++i) body(Row<T>{i, i * length, length});
  }
  template <class Body>
  __attribute__((flatten, noinline)) void visit_columns(int64_t begin, int64_t end,
                                                        Body body) const {
    constexpr int64_t widest = Columns<T>::kWidest;
    const int64_t length = extents.length, inner = extents.inner, sets = ceil_div(inner, widest);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t outer = i / sets, column = i % sets * widest;
      body(Columns<T>{outer * inner + column, outer * length * inner + column, length,
                      std::min(widest, inner - column), inner});
    }
  }
  template <class Body>
  void visit(int64_t begin, int64_t end, Body body) const {
    extents.inner == 1 ? visit_rows(begin, end, body) : visit_columns(begin, end, body);
  }

  // On several threads, if the work at this `cost` per element is enough.
  template <class Body>
  void for_each(double cost, Body body) const {
    parallel_for(count(), cost * elements_in_each(),
                 [&](int64_t begin, int64_t end) { visit(begin, end, body); });
  }
  // For kernels that only ever work on the last axis.
  template <class Body>
  void for_each_row(double cost, Body body) const {
    parallel_for(count(), cost * elements_in_each(),
                 [&](int64_t begin, int64_t end) { visit_rows(begin, end, body); });
  }
};

}  // namespace MXL_ISA
}  // namespace mxl
