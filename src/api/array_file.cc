// Arrays as MXNet's files hold them: a header with the shape, the device and the dtype, and then
// the elements. Since format V1 a magic number comes first and extents have 64 bits; V2 adds a
// storage type. Everything is little-endian.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <vector>

#include "api/boundary.h"
#include "core/turn.h"
#include "platform/parallel.h"

using namespace mxl;

namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

constexpr uint32_t kV1 = 0xF993FAC8, kV2 = 0xF993FAC9;
constexpr uint32_t kV3 = 0xF993FACA;        // which has NumPy's meaning of an empty shape
constexpr int64_t kBufferBytes = 32 << 10;  // smaller pieces share a system call

// The number lets a front end raise its own kind of error.
[[noreturn]] void fail_with_errno() {
  const int number = errno;
  fail(MXL_ERROR, "errno ", number, ": ", std::strerror(number));
}

template <class T>
void append(std::string& text, T value) {
  text.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void append_header(std::string& text, const Array& x) {
  for (int32_t word : {static_cast<int32_t>(kV2), 0, x.rank()}) append(text, word);
  for (int64_t extent : x.shape()) append(text, extent);
  for (int32_t word : {int32_t{MXL_CPU}, 0, static_cast<int32_t>(x.dtype())}) append(text, word);
}

void write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = write(descriptor, text.data(), text.size());
    if (count < 0 && errno != EINTR) fail_with_errno();
    text.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

void write_arrays(int descriptor, const Inputs& arrays) {
  std::string buffer;
  for (const Array& x : arrays) {
    const std::string_view elements(x.data<char>(), x.bytes());
    const bool is_small = elements.size() < kBufferBytes;
    append_header(buffer, x);
    if (is_small) buffer += elements;
    if (is_small && buffer.size() < 8 * kBufferBytes) continue;
    write_all(descriptor, buffer);
    buffer.clear();
    if (!is_small) write_all(descriptor, elements);
  }
  write_all(descriptor, buffer);
}

void read_all(int descriptor, int64_t offset, char* target, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t count = pread(descriptor, target + done, bytes - done, offset + done);
    if (count < 0 && errno != EINTR) fail_with_errno();
    require(count != 0, "it is cut short");
    done += std::max<ssize_t>(count, 0);
  }
}

class Reader {
 public:
  Reader(const void* data, int descriptor, int64_t bytes, int64_t offset)
      : descriptor_(descriptor), end_(bytes), at_(offset) {
    if (data) window_ = static_cast<const char*>(data), window_end_ = bytes;
  }

  int64_t offset() const { return at_; }

  Array read_array() {
    const auto version = number<uint32_t>();
    if ((version == kV2 || version == kV3) && number<int32_t>() != 0) {
      fail(MXL_UNSUPPORTED, "it holds a sparse array, which is not supported");
    }
    const bool has_magic = version >= kV1 && version <= kV3;
    const int64_t rank = has_magic ? int64_t{number<int32_t>()} : version;
    const bool never_had_a_value = rank == (version == kV3 ? -1 : 0);
    if (never_had_a_value) return Array::empty({0}, DType::float32);
    require(rank >= 0 && rank <= MXL_MAX_RANK, "an array has ", rank, " axes");
    Shape shape;
    while (shape.rank() < rank) shape.push_back(has_magic ? number<int64_t>() : number<uint32_t>());
    number<int64_t>();  // whatever device it was on, it loads on the CPU
    const auto dtype = number<int32_t>();
    require(dtype >= 0 && dtype <= MXL_BOOL, "the dtype number ", dtype, " is not supported");
    return elements(shape.or_scalar(), DType(dtype));
  }

 private:
  Array elements(const Shape& shape, DType dtype) {
    double bound = 1;
    for (int64_t extent : shape) bound *= extent < 0 ? 0x1p56 : std::max<int64_t>(extent, 1);
    require(bound < 0x1p56, "an array has the shape ", shape);
    const int64_t bytes = shape.elements() * item_size(dtype);
    require(bytes <= end_ - at_, "it is cut short");
    Array x = Array::empty(shape, dtype);
    char* target = x.mutable_data<char>();
    take(target, bytes);
    if (dtype == DType::boolean) {  // kernels rely on these being 0 or 1
      for (int64_t i = 0; i < bytes; ++i) target[i] = target[i] != 0;
    }
    return x;
  }

  template <class T>
  T number() {
    T value;
    take(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  void take(char* target, int64_t bytes) {
    require(bytes <= end_ - at_, "it is cut short");
    if (at_ + bytes > window_end_ && bytes < kBufferBytes) refill();
    if (at_ + bytes <= window_end_) {
      copy_bytes(target, window_ + (at_ - window_start_), bytes);
    } else {  // the threads share the page faults and the copying
      parallel_for(bytes, 0.5, [&](int64_t begin, int64_t end) {
        read_all(descriptor_, at_ + begin, target + begin, end - begin);
      });
    }
    at_ += bytes;
  }

  void refill() {
    buffer_.resize(std::min(kBufferBytes, end_ - at_));
    read_all(descriptor_, at_, buffer_.data(), buffer_.size());
    window_ = buffer_.data(), window_start_ = at_, window_end_ = at_ + buffer_.size();
  }

  int descriptor_;
  int64_t end_, at_;
  std::string buffer_;
  const char* window_ = nullptr;  // the bytes from one offset to another
  int64_t window_start_ = 0, window_end_ = 0;
};

}  // namespace

mxl_status mxl_arrays_encoded_bytes(const mxl_array* const* arrays, int count, int64_t* bytes) {
  return guarded([&] {
    int64_t total = 0;
    std::string header;
    for (const Array& x : given_arrays(arrays, count)) {
      header.clear();
      append_header(header, x);
      total += header.size() + x.bytes();
    }
    given(bytes) = total;
  });
}

mxl_status mxl_arrays_write(const mxl_array* const* arrays, int count, int descriptor) {
  return guarded([&] {
    // Any write may have to wait, for a disk or for the reader of a pipe.
    in_turn(kLongWork, given_arrays(arrays, count), kOnlyReads,
            [&](const Inputs& held) { write_arrays(descriptor, held); });
  });
}

mxl_status mxl_arrays_read(const void* data, int descriptor, int64_t bytes, int64_t* offset,
                           mxl_array** results, int count) {
  return guarded([&] {
    given(results, count);
    require(given(offset) >= 0 && *offset <= bytes, "it is cut short");
    Reader reader(data, descriptor, bytes, *offset);
    std::vector<Array> arrays;
    {
      Unlocked unlocked(bytes > kBufferBytes);
      for (int i = 0; i < count; ++i) arrays.push_back(reader.read_array());
    }
    std::vector<std::unique_ptr<mxl_array>> handles;
    for (Array& x : arrays) handles.push_back(std::make_unique<mxl_array>(std::move(x)));
    for (auto& handle : handles) *results++ = handle.release();
    *offset = reader.offset();
  });
}
