// Operators that are one linear map along the rows of an image and another along its columns:
// resizing, flipping, padding and adaptive pooling. Each only has to list the weights.
#pragma once

#include <vector>

#include "kernels/resample.h"
#include "ops/image/images.h"

namespace mxl {

// For each position along one axis of the result, the weights of a run of source positions.
struct Taps {
  int64_t source_size;
  std::vector<TapRun> runs;
  std::vector<double> weights;

  // Calls describe(taps, i) for each of the `size` results, to add() its weights.
  template <class Describe>
  static Taps build(int64_t source_size, int64_t size, Describe describe) {
    Taps taps{source_size, {}, {}};
    taps.runs.reserve(size);
    taps.weights.reserve(2 * size);
    for (int64_t i = 0; i < size; ++i) {
      taps.runs.push_back({0, 0, static_cast<int64_t>(taps.weights.size())});
      describe(taps, i);
    }
    return taps;
  }
  // Result i is a copy of the position source(i), or of nothing if that is negative.
  template <class Source>
  static Taps picking(int64_t source_size, int64_t size, Source source) {
    return build(source_size, size, [&](Taps& taps, int64_t i) {
      if (const int64_t position = source(i); position >= 0) taps.add(position, 1);
    });
  }

  // Positions must be added in order and without gaps. Those outside count as the nearest edge.
  void add(int64_t position, double weight);
  // Interpolates linearly at a position between two whole ones.
  void add_between(double position);

  int64_t size() const { return runs.size(); }
  bool only_picks() const;
  Taps transposed() const;
};

// Copies the pixels that two `picking` maps choose, and `filler` where they choose none.
void pick_pixels(const Array& x, const Array& y, const Images& source, const Taps& rows,
                 const Taps& columns, const std::byte* filler = nullptr);

struct Resampler : Operator {
  enum class Axis { rows, columns };

  // Declares the input and the traits.
  void configure(Setup& s) override;
  virtual Images images(const Shape& shape) const = 0;
  virtual Taps taps(Axis axis, const Images& from, const Images& to) const = 0;

  void run(const Inputs& in, const Arrays& out) const override;
  void gradient(Backward& b) const override;

  static int64_t extent(const Images& images, Axis axis) {
    return axis == Axis::rows ? images.height : images.width;
  }
  // For infer_shapes: gives the first input, whose height is at `axis`, a new size.
  static void infer_resized(Shapes& s, int axis, int64_t height, int64_t width);
};

}  // namespace mxl
