#include "ops/image/resampler.h"

#include <cmath>
#include <cstring>

namespace mxl {
namespace {

// `Bytes` is an integral_constant for the common sizes of a pixel, which makes each copy one move.
template <class Bytes>
void pick_row(const std::byte* in, std::byte* out, const TapRun* run, const TapRun* end,
              Bytes bytes, const std::byte* filler) {
  for (; run < end; ++run, out += bytes) {
    std::memcpy(out, run->count ? in + run->first * bytes : filler, bytes);
  }
}

void pick_row_of_any_size(const std::byte* in, std::byte* out, const TapRun* run, const TapRun* end,
                          int64_t bytes, const std::byte* filler) {
  switch (bytes) {
    case 1: return pick_row(in, out, run, end, std::integral_constant<int, 1>{}, filler);
    case 3: return pick_row(in, out, run, end, std::integral_constant<int, 3>{}, filler);
    case 4: return pick_row(in, out, run, end, std::integral_constant<int, 4>{}, filler);
    case 8: return pick_row(in, out, run, end, std::integral_constant<int, 8>{}, filler);
    case 12: return pick_row(in, out, run, end, std::integral_constant<int, 12>{}, filler);
    default: return pick_row(in, out, run, end, bytes, filler);
  }
}

// Where the results hold the whole source in order; their number if they do not.
int64_t find_whole_source(const Taps& taps) {
  int64_t matched = 0;
  for (int64_t i = 0; i < taps.size(); ++i) {
    const int64_t position = taps.runs[i].count ? taps.runs[i].first : -1;
    matched = position == matched ? matched + 1 : position == 0;
    if (matched > 0 && matched == taps.source_size) return i + 1 - matched;
  }
  return taps.size();
}

void filter_pixels(const Array& x, const Array& y, const Images& source, const Taps& rows,
                   const Taps& columns) {
  run_on_pixels(x, y, [&](auto* in, auto* out) {
    using T = std::remove_pointer_t<decltype(out)>;
    using Real = PixelReal<T>;
    const std::vector<Real> row_weights(rows.weights.begin(), rows.weights.end());
    const std::vector<Real> column_weights(columns.weights.begin(), columns.weights.end());
    MXL_KERNEL(resample, T)(
        in, out, source.count, source.channels,
        {rows.source_size, rows.size(), rows.runs.data(), row_weights.data()},
        {columns.source_size, columns.size(), columns.runs.data(), column_weights.data()});
    if constexpr (std::is_same_v<T, double>) {
      if (is_floating(y.dtype())) return;
      const bool is_byte = y.dtype() == DType::int8;  // wider integers saturate by themselves
      for (double* value = out; value < out + y.size(); ++value) {
        *value = std::round(is_byte ? std::clamp(*value, -128.0, 127.0) : *value);
      }
    }
  });
}

void apply(const Array& x, const Array& y, const Images& source, const Taps& rows,
           const Taps& columns) {
  const bool picks = rows.only_picks() && columns.only_picks();
  picks ? pick_pixels(x, y, source, rows, columns) : filter_pixels(x, y, source, rows, columns);
}

}  // namespace

void Taps::add(int64_t position, double weight) {
  position = std::clamp<int64_t>(position, 0, source_size - 1);
  TapRun& run = runs.back();
  if (run.count == 0) run.first = position;
  if (position < run.first + run.count) {
    weights.back() += weight;
  } else {
    weights.push_back(weight);
    ++run.count;
  }
}

void Taps::add_between(double position) {
  const double before = std::floor(position);
  add(before, 1 - (position - before));
  add(before + 1, position - before);
}

bool Taps::only_picks() const {
  return std::all_of(runs.begin(), runs.end(), [&](const TapRun& run) {
    return run.count == 1 && weights[run.weights] == 1;
  });
}

Taps Taps::transposed() const {
  Taps result{size(), std::vector<TapRun>(source_size), {}};
  const auto for_each_tap = [&](auto visit) {
    for (int64_t i = 0; i < size(); ++i) {
      for (int64_t k = 0; k < runs[i].count; ++k) {
        visit(result.runs[runs[i].first + k], i, weights[runs[i].weights + k]);
      }
    }
  };
  for_each_tap([](TapRun& run, int64_t i, double) {
    if (run.count == 0) run.first = i;
    run.count = i + 1 - run.first;
  });
  int64_t total = 0, last_first = 0;
  for (TapRun& run : result.runs) {
    if (run.count == 0) run.first = last_first;  // keeps the rows that a band reads together
    last_first = run.first;
    run.weights = std::exchange(total, total + run.count);
  }
  result.weights.resize(total);
  for_each_tap([&](TapRun& run, int64_t i, double weight) {
    result.weights[run.weights + i - run.first] = weight;
  });
  return result;
}

void pick_pixels(const Array& x, const Array& y, const Images& source, const Taps& rows,
                 const Taps& columns, const std::byte* filler) {
  const int64_t pixel = source.channels * item_size(x.dtype());
  const int64_t in_bytes = source.width * pixel, out_bytes = columns.size() * pixel;
  const int64_t whole = find_whole_source(columns);
  const int64_t after_whole = std::min(whole + source.width, columns.size());
  const TapRun* picks = columns.runs.data();
  const std::byte* in = x.data();
  std::byte* out = y.mutable_data();
  parallel_for(source.count * rows.size(), 4 * columns.size(), [&](int64_t begin, int64_t end) {
    int64_t image = begin / rows.size(), row = begin % rows.size(), previous = -2;
    for (std::byte* target = out + begin * out_bytes; begin < end; ++begin, target += out_bytes) {
      const int64_t chosen =
          rows.runs[row].count ? image * source.height + rows.runs[row].first : -1;
      if (++row == rows.size()) row = 0, ++image;
      if (chosen == std::exchange(previous, chosen)) {
        std::memcpy(target, target - out_bytes, out_bytes);
      } else if (chosen < 0) {
        for (int64_t at = 0; at < out_bytes; at += pixel) std::memcpy(target + at, filler, pixel);
      } else {
        const std::byte* line = in + chosen * in_bytes;
        pick_row_of_any_size(line, target, picks, picks + whole, pixel, filler);
        if (whole == columns.size()) continue;
        std::memcpy(target + whole * pixel, line, in_bytes);
        pick_row_of_any_size(line, target + after_whole * pixel, picks + after_whole,
                             picks + columns.size(), pixel, filler);
      }
    }
  });
}

void Resampler::configure(Setup& s) {
  s.input("data");
  s.traits.computes = Computes::any;
  s.traits.keeps = Keeps::nothing;
}

void Resampler::infer_resized(Shapes& s, int axis, int64_t height, int64_t width) {
  require(s.in()[axis] > 0 && s.in()[axis + 1] > 0, "an image of shape ", s.in(), " has no pixels");
  require(height > 0 && width > 0, "the new height and width must be positive, not ", height,
          " and ", width);
  s.output(resized(s.in(), axis, height, width));
}

void Resampler::run(const Inputs& in, const Arrays& out) const {
  const Images from = images(in[0].shape()), to = images(out[0].shape());
  apply(in[0], out[0], from, taps(Axis::rows, from, to), taps(Axis::columns, from, to));
}

void Resampler::gradient(Backward& b) const {
  if (!b.wants(0) || b.in().size() == 0) return;
  const Images from = images(b.in().shape()), to = images(b.out().shape());
  const Array head = b.head().converted(working_dtype(Computes::floats, b.head().dtype()));
  const Array& result = b.allocate(0);
  const Array wide = head.dtype() == result.dtype() ? result : head.empty_like(result.shape());
  apply(head, wide, to, taps(Axis::rows, from, to).transposed(),
        taps(Axis::columns, from, to).transposed());
  if (wide.dtype() != result.dtype()) result.assign(wide);
}

}  // namespace mxl
