// The anchors, training targets and detections of a single-shot detector (SSD).
#include "ops/vision/boxes.h"

namespace mxl {
namespace {

void variances_attr(Setup& s, Reals& variances) {
  s.attr("variances", variances, "The units of the four offsets.");
  s.check(variances.size() == 4, "variances must have 4 numbers, not ", variances.size());
}

struct MultiBoxPrior : Operator {
  Reals sizes{1}, ratios{1}, steps{-1, -1}, offsets{0.5, 0.5};
  bool clip = false;

  void configure(Setup& s) override {
    s.input("data");
    s.attr("sizes", sizes, "The sides of the anchors, as fractions of the image's height.");
    s.attr("ratios", ratios,
           "Width over height. The first goes with every size, and the others "
           "with the first size.");
    s.attr("clip", clip, "Limit the coordinates to the range from 0 to 1.");
    s.attr("steps", steps, "The distance between centers, (y, x); -1 spreads them evenly.");
    s.attr("offsets", offsets, "Where in its cell a center lies, (y, x).");
    s.check(!sizes.empty() && !ratios.empty(), "sizes and ratios must not be empty");
    s.check(steps.size() == 2 && (steps[0] > 0) == (steps[1] > 0),
            "steps must be two positive numbers, or both -1");
    const auto is_fraction = [](double offset) { return offset >= 0 && offset <= 1; };
    s.check(offsets.size() == 2 && is_fraction(offsets[0]) && is_fraction(offsets[1]),
            "offsets must be two numbers from 0 to 1");
    s.traits.zero_gradient = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 4);
    s.output({1, s.in()[2] * s.in()[3] * (sizes.size() + ratios.size() - 1), 4});
  }

  // The data's values are not read, so it is never converted.
  void compute(const Inputs& in, Arrays& out) const override {
    const int64_t height = in[0].shape(2), width = in[0].shape(3);
    const DType dtype = out[0].dtype();
    const Array anchors =
        Array::empty(out[0].shape(), working_dtype(Computes::floats, dtype), device(in));
    visit_float(anchors.dtype(),
                [&](auto zero) { fill(height, width, anchors.mutable_data<decltype(zero)>()); });
    out[0] = anchors.converted(dtype);
  }

  template <class T>
  void fill(int64_t height, int64_t width, T* out) const {
    SmallVector<CenteredBox<T>, 8> shapes;
    const auto add_shape = [&](double size, double ratio) {
      shapes.push_back(
          {0, 0, T(size * height / width * std::sqrt(ratio)), T(size / std::sqrt(ratio))});
    };
    for (double size : sizes) add_shape(size, ratios[0]);
    for (int i = 1; i < ratios.size(); ++i) add_shape(sizes[0], ratios[i]);
    const double step_y = steps[0] > 0 ? steps[0] : 1.0 / height;
    const double step_x = steps[1] > 0 ? steps[1] : 1.0 / width;
    for (int64_t row = 0; row < height; ++row) {
      for (int64_t column = 0; column < width; ++column) {
        for (CenteredBox<T> anchor : shapes) {
          anchor.x = (column + offsets[1]) * step_x;
          anchor.y = (row + offsets[0]) * step_y;
          write_box(clip ? clipped<T>(anchor.corners(), 1, 1) : anchor.corners(), out);
          out += 4;
        }
      }
    }
  }
};

struct MultiBoxTarget : Operator {
  double overlap_threshold = 0.5, ignore_label = -1, mining_ratio = -1, mining_thresh = 0.5;
  int64_t minimum_negatives = 0;
  Reals variances{0.1, 0.1, 0.2, 0.2};

  void configure(Setup& s) override {
    s.input("anchor");
    s.input("label");
    s.input("cls_pred");
    s.attr("overlap_threshold", overlap_threshold,
           "Anchors that overlap an object by more are positive, beside each object's best one.");
    s.attr("ignore_label", ignore_label, "The class of anchors that training should skip.");
    s.attr("negative_mining_ratio", mining_ratio,
           "If positive, only this many negatives count for each positive: the hardest.");
    s.attr("negative_mining_thresh", mining_thresh, "Mined negatives overlap less than this.");
    s.attr("minimum_negative_samples", minimum_negatives, "The fewest negatives to mine.");
    variances_attr(s, variances);
    s.check(mining_ratio <= 0 || mining_thresh > 0, "negative_mining_thresh must be positive, not ",
            mining_thresh);
    for (auto name : {"loc_target", "loc_mask", "cls_target"}) s.output(name);
    s.traits.zero_gradient = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.input(0, {1, kUnknown, 4});
    s.has_rank(1, 3, 3);
    require(s.in(1)[2] >= 5, "a label needs a class and four coordinates, but the shape is ",
            s.in(1));
    const int64_t batch = s.in(1)[0], anchors = s.in(0)[1];
    s.input(2, {batch, kUnknown, anchors});
    require(s.in(2)[1] > 0, "cls_pred has no classes");
    for (int i : {0, 1}) s.output(i, {batch, 4 * anchors});
    s.output(2, {batch, anchors});
  }

  template <class T>
  struct Assignment {
    std::vector<int64_t> object;  // for each anchor; -1 unless it is positive
    std::vector<T> best_overlap;
  };

  template <class T>
  Assignment<T> assign(const std::vector<Box<T>>& anchors,
                       const std::vector<Box<T>>& objects) const {
    const int64_t count = anchors.size(), columns = objects.size();
    Scratch<T> overlaps(count * columns);
    MXL_KERNEL(box_overlaps, T)(anchors.data(), count, objects.data(), columns, overlaps.data());
    Assignment<T> result{std::vector<int64_t>(count, -1), std::vector<T>(count)};
    std::vector<Scored> touching;
    for (int64_t i = 0; i < count; ++i) {
      const T* row = &overlaps[i * columns];
      const T* best = std::max_element(row, row + columns);
      result.best_overlap[i] = *best;
      if (overlap_threshold > 0 && *best > T(overlap_threshold)) result.object[i] = best - row;
      for (int64_t j = 0; j < columns; ++j) {
        if (row[j] > T(1e-6)) touching.push_back({row[j], i * columns + j});
      }
    }
    for (int64_t pair : match_greedily(std::move(touching), count, columns, columns)) {
      result.object[pair / columns] = pair % columns;
    }
    return result;
  }

  // Labels as background the negatives that the network least takes for it.
  template <class T>
  void mine_negatives(const Assignment<T>& assignment, const T* background, T* classes) const {
    const int64_t count = assignment.object.size();
    int64_t positives = 0;
    std::vector<Scored> negatives;
    for (int64_t i = 0; i < count; ++i) {
      if (assignment.object[i] >= 0) {
        ++positives;
      } else if (assignment.best_overlap[i] < T(mining_thresh)) {
        negatives.push_back({std::isnan(background[i]) ? 0 : -background[i], i});
      }
    }
    const double share = std::min<double>(count, positives * static_cast<float>(mining_ratio));
    rank_by_score(negatives, std::max<int64_t>(share, minimum_negatives));
    for (const Scored& negative : negatives) classes[negative.index] = 0;
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const int64_t count = in[0].shape(1), most_objects = in[1].shape(1), width = in[1].shape(2);
    const Array chances = mining_ratio > 0 ? call("softmax", {in[2]}, {{"axis", 1}}) : Array();
    out[0].fill(0);
    out[1].fill(0);
    out[2].fill(ignore_label);
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      const auto anchors = read_boxes<T>(in[0]);
      T *offsets = out[0].mutable_data<T>(), *masks = out[1].mutable_data<T>();
      T* classes = out[2].mutable_data<T>();
      parallel_tasks(in[1].shape(0), 20 * count * most_objects, [&](int64_t n) {
        const T* labels = in[1].data<T>() + n * most_objects * width;
        std::vector<Box<T>> objects;
        for (int64_t j = 0; j < most_objects && labels[j * width] != -1; ++j) {
          objects.push_back(read_box(labels + j * width + 1));
        }
        if (objects.empty()) return;
        const Assignment<T> assignment = assign(anchors, objects);
        if (chances) {
          mine_negatives(assignment, chances.data<T>() + n * in[2].shape(1) * count,
                         classes + n * count);
        } else {
          std::fill_n(classes + n * count, count, 0);
        }
        for (int64_t i = 0; i < count; ++i) {
          const int64_t object = assignment.object[i], at = n * count + i;
          if (object < 0) continue;
          classes[at] = labels[object * width] + 1;
          CenteredBox<T>::of(anchors[i])
              .offsets_to(CenteredBox<T>::of(objects[object]), offsets + 4 * at);
          for (int k = 0; k < 4; ++k) offsets[4 * at + k] /= variances[k];
          std::fill_n(masks + 4 * at, 4, 1);
        }
      });
    });
  }
};

struct MultiBoxDetection : Operator {
  static constexpr int kRowWidth = 6;
  bool clip = true, force_suppress = false;
  double threshold = 0.01, nms_threshold = 0.5;
  int64_t background_id = 0, nms_topk = -1;
  Reals variances{0.1, 0.1, 0.2, 0.2};

  void configure(Setup& s) override {
    s.input("cls_prob");
    s.input("loc_pred");
    s.input("anchor");
    s.attr("clip", clip, "Limit the coordinates to the range from 0 to 1.");
    s.attr("threshold", threshold, "The lowest score of a detection.");
    s.attr("background_id", background_id, "The class that is left out; later ones move down.");
    s.attr("nms_threshold", nms_threshold,
           "A box is dropped from this overlap (IoU) on. Outside (0, 1], none is, nor sorted.");
    s.attr("force_suppress", force_suppress, "Boxes also suppress those of other classes.");
    variances_attr(s, variances);
    s.attr("nms_topk", nms_topk, "Only this many of the best boxes count; -1 for all.");
    s.traits.zero_gradient = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 3, 3);
    const int64_t batch = s.in()[0], classes = s.in()[1], anchors = s.in()[2];
    require(background_id >= 0 && background_id < classes, "background_id is ", background_id,
            ", but there are ", classes, " classes");
    check_positions_fit(classes - 1, s.inputs[0]->dtype);
    s.input(1, {batch, 4 * anchors});
    s.input(2, {1, anchors, 4});
    s.output({batch, anchors, kRowWidth});
  }

  // The anchors whose best class reaches the threshold. Writes that class for every anchor.
  template <class T>
  std::vector<Scored> detect(const T* chances, int64_t classes, int64_t count, T* ids) const {
    std::vector<T> best(count, -INFINITY);
    std::fill_n(ids, count, -1);
    for (int64_t id = 0; id < classes - 1; ++id) {
      const T* row = chances + (id + (id >= background_id)) * count;
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) {
        const T score = row[i], best_score = best[i], best_id = ids[i];
        ids[i] = best_id + (score > best_score ? T(id) - best_id : 0);
        best[i] = score > best_score ? score : best_score;
      }
    }
    std::vector<Scored> found;
    for (int64_t i = 0; i < count; ++i) {
      if (ids[i] >= 0 && best[i] >= T(threshold)) found.push_back({best[i], i});
    }
    return found;
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const int64_t classes = in[0].shape(1), count = in[0].shape(2);
    const bool suppresses = nms_threshold > 0 && nms_threshold <= 1;
    out[0].fill(-1);
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* results = out[0].mutable_data<T>();
      parallel_tasks(in[0].shape(0), count * (classes + 200), [&](int64_t n) {
        const Scratch<T> ids(count);
        auto found = detect(in[0].data<T>() + n * classes * count, classes, count, ids.data());
        if (suppresses) rank_by_score(found, nms_topk > 0 ? nms_topk : -1);
        T* rows = results + n * count * kRowWidth;
        std::vector<Candidate<T>> candidates;
        for (const auto [score, i] : found) {
          const T* predicted = in[1].data<T>() + 4 * (n * count + i);
          const auto offset = [&](int k) { return predicted[k] * T(variances[k]); };
          Box<T> box = read_centered(in[2].data<T>() + 4 * i)
                           .moved(offset(0), offset(1), std::exp(offset(2)), std::exp(offset(3)))
                           .corners();
          if (clip) box = clipped<T>(box, 1, 1);
          T* row = rows + candidates.size() * kRowWidth;
          if (!suppresses) row[0] = ids[i];
          row[1] = score;
          write_box(box, row + 2);
          candidates.push_back({box, force_suppress ? 0 : ids[i]});
        }
        if (!suppresses) return;
        const T just_below = std::nextafter(T(nms_threshold), zero);
        for (int64_t rank : survivors(candidates, just_below, count)) {
          rows[rank * kRowWidth] = ids[found[rank].index];
        }
      });
    });
  }
};

const bool registered[] = {
    define<MultiBoxPrior>("_contrib_MultiBoxPrior",
                          "Anchor boxes around each pixel of an (N, C, H, W) feature map, as "
                          "corners in fractions of the image."),
    define<MultiBoxTarget>("_contrib_MultiBoxTarget",
                           "Matches anchors to labelled objects. Gives their offsets, a mask of "
                           "the positive anchors, and their classes, with 0 for background."),
    define<MultiBoxDetection>("_contrib_MultiBoxDetection",
                              "Turns predictions into rows of (class, score, left, top, right, "
                              "bottom), by falling score. Dropped rows have the class -1."),
};

}  // namespace
}  // namespace mxl
