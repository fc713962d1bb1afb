// The general operators on boxes: overlap, suppression, matching and offsets.
#include "ops/vision/boxes.h"

namespace mxl {
namespace {

constexpr auto ranks_before = [](const Scored& a, const Scored& b) {
  return a.score > b.score || (a.score == b.score && a.index < b.index);
};

// Moves the best of the items to the range from `first` to `middle`, in order.
void sort_best(Scored* first, Scored* middle, Scored* last) {
  std::nth_element(first, middle, last, ranks_before);
  std::sort(first, middle, ranks_before);
}

struct BoxNms : Operator {
  double overlap_thresh = 0.5, valid_thresh = 0;
  int64_t topk = -1, coord_start = 2, score_index = 1, id_index = -1, background_id = -1;
  bool force_suppress = false;
  BoxFormat in_format = BoxFormat::corner, out_format = BoxFormat::corner;

  void configure(Setup& s) override {
    s.input("data");
    s.attr("overlap_thresh", overlap_thresh, "A box is dropped above this overlap (IoU).");
    s.attr("valid_thresh", valid_thresh, "Only boxes with a higher score count.");
    s.attr("topk", topk, "Only this many of the best boxes count; -1 for all.");
    s.attr("coord_start", coord_start, "The column of the first of the four coordinates.");
    s.attr("score_index", score_index, "The column of the score.");
    s.attr("id_index", id_index, "The column of the class; -1 if there is none.");
    s.attr("background_id", background_id, "Boxes of this class do not count.");
    s.attr("force_suppress", force_suppress, "Boxes also suppress those of other classes.");
    box_format_attr(s, "in_format", in_format);
    box_format_attr(s, "out_format", out_format);
    s.output("output0");
    s.output("output1", false);  // the row that each result came from, or -1
    s.traits.keeps = Keeps::outputs;
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 2);
    const int64_t width = s.in().back();
    require(coord_start >= 0 && coord_start <= width - 4, "rows of ", width,
            " numbers have no four coordinates from coord_start=", coord_start);
    const auto is_free = [&](int64_t column) {
      return column >= 0 && column < width && (column < coord_start || column >= coord_start + 4);
    };
    require(
        is_free(score_index) && (id_index < 0 || (is_free(id_index) && id_index != score_index)),
        "score_index=", score_index, " and id_index=", id_index,
        " must be separate columns, beside the coordinates, in rows of ", width, " numbers");
    s.same(0, 0);
    s.output(1, s.in().with(s.in().rank() - 1, 1));
  }
  void infer_dtypes(DTypes& d) const override {
    d.same(0, 0);
    d.output(1, DType::int64);
  }

  template <class T>
  std::vector<int64_t> chosen_rows(const T* rows, int64_t count, int64_t width) const {
    std::vector<Scored> ranked;
    for (int64_t i = 0; i < count; ++i) {
      const T* row = rows + i * width;
      if (!(row[score_index] > T(valid_thresh))) continue;
      if (id_index >= 0 && std::trunc(row[id_index]) == background_id) continue;
      ranked.push_back({row[score_index], i});
    }
    rank_by_score(ranked, topk);
    std::vector<Candidate<T>> candidates;
    candidates.reserve(ranked.size());
    for (const Scored& item : ranked) {
      const T* row = rows + item.index * width;
      const T group = id_index < 0 || force_suppress ? 0 : std::trunc(row[id_index]);
      candidates.push_back({read_box(row + coord_start, in_format), group});
    }
    std::vector<int64_t> kept = survivors<T>(candidates, overlap_thresh, count);
    for (int64_t& position : kept) position = ranked[position].index;
    return kept;
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const int64_t width = in[0].shape().back(), count = in[0].shape(in[0].rank() - 2);
    out[0].fill(-1);
    out[1].fill(-1);
    int64_t* origins = out[1].mutable_data<int64_t>();
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* results = out[0].mutable_data<T>();
      parallel_tasks(out[1].size() / count, 200 * count, [&](int64_t image) {
        const int64_t first = image * count;
        int64_t next = first;
        const auto keep = [&](int64_t row) {
          T* result = results + next * width;
          std::copy_n(in[0].data<T>() + (first + row) * width, width, result);
          origins[next++] = first + row;
          if (in_format == out_format) return;
          write_box(read_box(result + coord_start, in_format), result + coord_start, out_format);
        };
        if (topk == 0) {  // MXNet's way to switch the operator off
          for (int64_t row = 0; row < count; ++row) keep(row);
        } else {
          for (int64_t row : chosen_rows(in[0].data<T>() + first * width, count, width)) keep(row);
        }
      });
    });
  }

  // Turns the gradient of one axis' two coordinates from the output's format to the input's.
  template <class T>
  void convert_gradient(T& first, T& second) const {
    const T a = first, b = second;
    first = in_format == BoxFormat::center ? a + b : a / 2 - b;
    second = in_format == BoxFormat::center ? (b - a) / 2 : a / 2 + b;
  }

  void gradient(Backward& b) const override {
    const Array &result = b.allocate(0), origins = b.out(1).converted(DType::int64);
    const int64_t width = result.shape().back();
    result.fill(0);
    visit_float(result.dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* rows = result.mutable_data<T>();
      for (int64_t i = 0, count = origins.size(); i < count; ++i) {
        if (origins.data<int64_t>()[i] < 0) continue;
        T* row = rows + origins.data<int64_t>()[i] * width;
        std::copy_n(b.head().data<T>() + i * width, width, row);
        if (in_format == out_format) continue;
        for (int64_t at : {coord_start, coord_start + 1}) convert_gradient(row[at], row[at + 2]);
      }
    });
  }
};

struct BoxIou : Operator {
  BoxFormat format = BoxFormat::corner;

  void configure(Setup& s) override {
    s.input("lhs");
    s.input("rhs");
    box_format_attr(s, "format", format);
    s.traits.zero_gradient = true;
  }

  void infer_shapes(Shapes& s) const override {
    Shape pairs;
    for (int i : {0, 1}) {
      s.has_rank(i, 1);
      s.input(i, s.in(i).with(s.in(i).rank() - 1, 4));
      pairs.append(s.in(i).without(s.in(i).rank() - 1));
    }
    s.output(pairs.or_scalar());
  }

  void run(const Inputs& in, const Arrays& out) const override {
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      const auto a = read_boxes<T>(in[0], format), b = read_boxes<T>(in[1], format);
      MXL_KERNEL(box_overlaps, T)(a.data(), a.size(), b.data(), b.size(), out[0].mutable_data<T>());
    });
  }
};

struct BipartiteMatching : Operator {
  bool is_ascend = false;
  double threshold = 0;
  int64_t topk = -1;

  void configure(Setup& s) override {
    s.input("data");
    s.attr("is_ascend", is_ascend, "Lower scores are better.");
    s.required("threshold", threshold, "Only scores that are better than this can match.");
    s.attr("topk", topk, "The most pairs to make; -1 for no limit.");
    s.outputs(2);
    s.traits.zero_gradient = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 2);
    const int last = s.in().rank() - 1;
    check_positions_fit(std::max(s.in()[last], s.in()[last - 1]), s.inputs[0]->dtype);
    s.output(0, s.in().without(last));
    s.output(1, s.in().without(last - 1));
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const int64_t rows = out[0].shape().back(), columns = out[1].shape().back();
    const int64_t size = rows * columns;
    for (const Array& matches : out) matches.fill(-1);
    if (size == 0) return;
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      const T sign = is_ascend ? -1 : 1, worst = sign * T(threshold);
      T *of_rows = out[0].mutable_data<T>(), *of_columns = out[1].mutable_data<T>();
      parallel_tasks(in[0].size() / size, 50 * size, [&](int64_t n) {
        const T* scores = in[0].data<T>() + n * size;
        std::vector<Scored> entries;
        for (int64_t i = 0; i < size; ++i) {
          if (sign * scores[i] > worst) entries.push_back({sign * scores[i], i});
        }
        for (int64_t i :
             match_greedily(std::move(entries), rows, columns, topk > 0 ? topk : rows)) {
          of_rows[n * rows + i / columns] = i % columns;
          of_columns[n * columns + i % columns] = i / columns;
        }
      });
    });
  }
};

struct BoxEncode : Operator {
  void configure(Setup& s) override {
    for (auto name : {"samples", "matches", "anchors", "refs", "means", "stds"}) s.input(name);
    s.outputs(2);
    s.traits.zero_gradient = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 2, 2);
    const Shape boxes{s.in()[0], s.in()[1], 4};
    s.input(1, s.in());
    s.input(2, boxes);
    s.input(3, boxes.with(1, kUnknown));
    for (int i : {4, 5}) s.input(i, {4});
    for (int i : {0, 1}) s.output(i, boxes);
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const int64_t anchors = in[0].shape(1), refs = in[3].shape(1);
    for (const Array& result : out) result.fill(0);
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      const T *samples = in[0].data<T>(), *matches = in[1].data<T>(), *boxes = in[2].data<T>();
      T means[4], gains[4];
      for (int k = 0; k < 4; ++k) means[k] = in[4].data<T>()[k], gains[k] = 1 / in[5].data<T>()[k];
      T *targets = out[0].mutable_data<T>(), *masks = out[1].mutable_data<T>();
      parallel_tasks(in[0].shape(0), 20 * anchors, [&](int64_t n) {
        const T* objects = in[3].data<T>() + 4 * n * refs;
        for (int64_t i = n * anchors; i < (n + 1) * anchors; ++i) {
          if (!(samples[i] > T(0.5))) continue;
          const double match = matches[i];
          require(match >= 0 && match < refs, "a positive sample matches box ", match, " of ",
                  refs);
          const auto object = read_centered(objects + 4 * static_cast<int64_t>(match));
          T offsets[4];
          read_centered(boxes + 4 * i).offsets_to(object, offsets);
          for (int k = 0; k < 4; ++k) targets[4 * i + k] = (offsets[k] - means[k]) * gains[k];
          for (int k = 0; k < 4; ++k) masks[4 * i + k] = 1;
        }
      });
    });
  }
};

struct BoxDecode : Operator {
  double scales[4] = {1, 1, 1, 1}, clip = -1;
  BoxFormat format = BoxFormat::center;

  void configure(Setup& s) override {
    s.input("data");
    s.input("anchors");
    s.attr("std0", scales[0], "What the shift in x is multiplied by.");
    s.attr("std1", scales[1], "What the shift in y is multiplied by.");
    s.attr("std2", scales[2], "What the log of the width is multiplied by.");
    s.attr("std3", scales[3], "What the log of the height is multiplied by.");
    s.attr("clip", clip, "If positive, the upper limit of the two logs.");
    box_format_attr(s, "format", format);
    s.traits.zero_gradient = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.input(0, {kUnknown, kUnknown, 4});
    if (s.in(1) != s.in(0)) s.input(1, s.in().with(0, 1));
    s.same(0, 0);
  }

  void run(const Inputs& in, const Arrays& out) const override {
    visit_float(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      const int64_t count = in[0].size() / 4, anchors = in[1].size() / 4;
      const T highest = clip > 0 ? clip : INFINITY, *offsets = in[0].data<T>();
      const T units[] = {T(scales[0]), T(scales[1]), T(scales[2]), T(scales[3])};
      // The exponentials are most of the work, and are taken all at once.
      const Array logs = in[0].empty_like({count, 2});
      T* log = logs.mutable_data<T>();
      for (int64_t i = 0; i < count; ++i) {
        log[2 * i] = std::min(offsets[4 * i + 2] * units[2], highest);
        log[2 * i + 1] = std::min(offsets[4 * i + 3] * units[3], highest);
      }
      const Array zooms = call("exp", {logs});
      const T *zoom = zooms.data<T>(), *anchor_rows = in[1].data<T>();
      T* boxes = out[0].mutable_data<T>();
      for (int64_t first = 0; first < count; first += anchors) {
        for (int64_t i = first; i < first + anchors; ++i) {
          const auto anchor = read_centered(anchor_rows + 4 * (i - first), format);
          const auto box = anchor.moved(offsets[4 * i] * units[0], offsets[4 * i + 1] * units[1],
                                        zoom[2 * i], zoom[2 * i + 1]);
          write_box(box.corners(), boxes + 4 * i);
        }
      }
    });
  }
};

const bool registered[] = {
    define<BoxNms>("_contrib_box_nms _contrib_box_non_maximum_suppression",
                   "Non-maximum suppression over the rows of each matrix. The rows that stay come "
                   "first, by falling score, and the others are filled with -1."),
    define<BoxIou>("_contrib_box_iou",
                   "The intersection over the union of each box of lhs with each box of rhs."),
    define<BipartiteMatching>("_contrib_bipartite_matching",
                              "Pairs the rows and columns of score matrices greedily. Gives the "
                              "column of each row and the row of each column, or -1."),
    define<BoxEncode>("_contrib_box_encode",
                      "For the anchors whose sample is positive, the normalised offsets to the "
                      "corner boxes in refs that they match, and a mask of those anchors."),
    define<BoxDecode>("_contrib_box_decode",
                      "Applies (B, N, 4) offsets to (1, N, 4) anchors, and gives corner boxes."),
};

}  // namespace

void box_format_attr(Setup& s, const char* name, BoxFormat& format) {
  s.choice(name, format, "corner center", "(left, top, right, bottom) or (x, y, width, height).");
}

void rank_by_score(std::vector<Scored>& items, int64_t limit) {
  const size_t kept = limit < 0 ? items.size() : std::min<size_t>(limit, items.size());
  sort_best(items.data(), items.data() + kept, items.data() + items.size());
  items.resize(kept);
}

std::vector<int64_t> match_greedily(std::vector<Scored> entries, int64_t rows, int64_t columns,
                                    int64_t limit) {
  std::vector<int64_t> pairs;
  std::vector<char> row_taken(rows), column_taken(columns);
  const auto is_taken = [&](const Scored& entry) {
    return row_taken[entry.index / columns] || column_taken[entry.index % columns];
  };
  const size_t wanted = std::min({limit, rows, columns});
  // The best entries usually settle most pairs, so the rest are weeded out instead of sorted.
  Scored *next = entries.data(), *end = next + entries.size();
  for (int64_t batch = 64 * wanted; next < end && pairs.size() < wanted; batch *= 2) {
    Scored* stop = next + std::min(batch, end - next);
    sort_best(next, stop, end);
    for (; next < stop; ++next) {
      if (is_taken(*next)) continue;
      row_taken[next->index / columns] = column_taken[next->index % columns] = true;
      pairs.push_back(next->index);
      if (pairs.size() == wanted) return pairs;
    }
    end = std::remove_if(next, end, is_taken);
  }
  return pairs;
}

void check_positions_fit(int64_t count, DType dtype) {
  const int digits = dtype == DType::float16 ? 11 : dtype == DType::float32 ? 24 : 53;
  require(count - 1 <= int64_t{1} << digits, dtype, " cannot hold ", count, " positions exactly");
}

}  // namespace mxl
