// The region proposals of Faster R-CNN. Its boxes count pixels inclusively: one from 2 to 4 is
// three pixels wide.
#include "ops/vision/boxes.h"

namespace mxl {
namespace {

template <class T>
Box<T> extended(Box<T> box, int pixels) {
  return {box.left, box.top, box.right + pixels, box.bottom + pixels};
}

struct Proposal : Operator {
  const bool takes_batches;
  int64_t most_before = 6000, most_after = 300, min_size = 16, stride = 16;
  double threshold = 0.7;
  Reals scales{4, 8, 16, 32}, ratios{0.5, 1, 2};
  bool output_score = false, iou_loss = false;

  explicit Proposal(bool batches) : takes_batches(batches) {}

  void configure(Setup& s) override {
    s.input("cls_prob");
    s.input("bbox_pred");
    s.input("im_info");
    s.attr("rpn_pre_nms_top_n", most_before, "How many of the best boxes enter suppression.");
    s.attr("rpn_post_nms_top_n", most_after, "The proposals for each image; too few are repeated.");
    s.attr("threshold", threshold, "A box is dropped above this overlap (IoU).");
    s.attr("rpn_min_size", min_size, "Boxes with a shorter side, before scaling, score -1.");
    s.attr("scales", scales, "The sides of the anchors, in strides.");
    s.attr("ratios", ratios, "The anchors' heights over their widths.");
    s.attr("feature_stride", stride, "The pixels of the image for each one of the feature map.");
    s.attr("output_score", output_score, "Also give the scores.");
    s.attr("iou_loss", iou_loss, "bbox_pred holds shifts of the corners, in pixels.");
    s.check(most_after > 0 && most_after <= INT32_MAX,
            "rpn_post_nms_top_n must be from 1 to 2^31 - 1, not ", most_after);
    s.check(stride > 0, "feature_stride must be positive, not ", stride);
    s.output("output");
    s.output("score", output_score);
    s.traits.zero_gradient = true;
  }

  void infer_shapes(Shapes& s) const override {
    const int64_t anchors = int64_t{scales.size()} * ratios.size();
    s.input(0, {takes_batches ? kUnknown : 1, 2 * anchors, kUnknown, kUnknown});
    require(s.in().elements(1, 4) > 0, "there are no anchors in cls_prob of shape ", s.in());
    const int64_t batch = s.in()[0];
    s.input(1, s.in().with(1, 4 * anchors));
    s.input(2, {batch, 3});
    s.output(0, {batch * most_after, 5});
    s.output(1, {batch * most_after, 1});
  }

  // Those of the first cell.
  template <class T>
  std::vector<CenteredBox<T>> base_anchors() const {
    std::vector<CenteredBox<T>> anchors;
    const T side = stride;
    for (T ratio : ratios) {
      const T width = std::round(std::sqrt(std::floor(side * side / ratio)));
      for (T scale : scales) {
        anchors.push_back({side / 2, side / 2, width * scale, std::round(width * ratio) * scale});
      }
    }
    return anchors;
  }

  // Every anchor's box and score, in the order (row, column, anchor).
  template <class T>
  void predict(const Inputs& in, int64_t n, std::vector<Box<T>>& boxes,
               std::vector<Scored>& scores) const {
    const std::vector<CenteredBox<T>> anchors = base_anchors<T>();
    const int64_t count = anchors.size(), width = in[0].shape(3), cells = in[0].shape(2) * width;
    const T* chances = in[0].data<T>() + (2 * n + 1) * count * cells;
    const T* offsets = in[1].data<T>() + 4 * n * count * cells;
    const T* info = in[2].data<T>() + 3 * n;
    const T image_height = info[0], image_width = info[1], smallest = min_size * info[2];
    boxes.resize(cells * count);
    scores.resize(cells * count);
    parallel_for(cells, 200 * count, [&](int64_t begin, int64_t end) {
      for (int64_t cell = begin; cell < end; ++cell) {
        const T x = cell % width * stride, y = cell / width * stride;
        const bool in_image = x + stride <= image_width && y + stride <= image_height;
        for (int64_t a = 0; a < count; ++a) {
          const auto offset = [&](int k) { return offsets[(4 * a + k) * cells + cell]; };
          CenteredBox<T> anchor = anchors[a];
          anchor.x += x, anchor.y += y;
          Box<T> box = anchor.corners();
          if (iou_loss) {
            box = {box.left + offset(0), box.top + offset(1), box.right + offset(2),
                   box.bottom + offset(3)};
          } else {
            box = anchor.moved(offset(0), offset(1), std::exp(offset(2)), std::exp(offset(3)))
                      .corners();
          }
          box = clipped(extended(box, -1), image_width - 1, image_height - 1);
          const bool is_small =
              box.right - box.left + 1 < smallest || box.bottom - box.top + 1 < smallest;
          const T margin = is_small ? smallest / 2 : 0, chance = chances[a * cells + cell];
          const int64_t i = cell * count + a;
          boxes[i] = {box.left - margin, box.top - margin, box.right + margin, box.bottom + margin};
          scores[i] = {in_image && !is_small && !std::isnan(chance) ? chance : -1, i};
        }
      }
    });
  }

  void run(const Inputs& in, const Arrays& out) const override {
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      T *regions = out[0].mutable_data<T>(), *scores = out[1].mutable_data<T>();
      parallel_tasks(in[0].shape(0), 100 * in[0].shape().elements(1, 4), [&](int64_t n) {
        std::vector<Box<T>> boxes;
        std::vector<Scored> ranked;
        predict(in, n, boxes, ranked);
        rank_by_score(ranked, most_before > 0 ? most_before : -1);
        std::vector<Candidate<T>> candidates;
        for (const Scored& item : ranked) candidates.push_back({extended(boxes[item.index], 1), 0});
        const std::vector<int64_t> kept = survivors<T>(candidates, threshold, most_after);
        for (int64_t i = 0; i < most_after; ++i) {
          const Scored& item = ranked[kept[i % kept.size()]];
          const int64_t row = n * most_after + i;
          regions[5 * row] = n;
          write_box(boxes[item.index], regions + 5 * row + 1);
          scores[row] = item.score;
        }
      });
    });
  }
};

const bool registered[] = {
    define<Proposal>("_contrib_Proposal",
                     "Region proposals for one image, as rows of (0, left, top, right, bottom). "
                     "im_info holds the image's height, width and scale.",
                     false),
    define<Proposal>("_contrib_MultiProposal",
                     "Region proposals for a batch, as rows of (image, left, top, right, bottom). "
                     "im_info holds each image's height, width and scale.",
                     true),
};

}  // namespace
}  // namespace mxl
