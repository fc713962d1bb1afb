// Exchanges arrays with other libraries through DLPack, in its versioned and its older layout.
#include <algorithm>
#include <cstring>

#include "api/boundary.h"
#include "core/strided.h"

using namespace mxl;

namespace {

// ---- The layouts that DLPack 1 prescribes ----

struct ElementType {
  enum : uint8_t { kSigned = 0, kUnsigned = 1, kFloat = 2, kBool = 6 };
  uint8_t code, bits;
  uint16_t lanes = 1;
};

struct Tensor {
  enum : int32_t { kCpu = 1, kPinnedCpu = 3 };
  void* data;
  int32_t device_type, device_id, rank;
  ElementType type;
  int64_t *shape, *strides;  // null strides stand for contiguous ones
  uint64_t byte_offset;
};

struct Unversioned {
  Tensor tensor;
  void* context;
  void (*deleter)(Unversioned*);
};

struct Versioned {
  enum : uint64_t { kReadOnly = 1, kCopied = 2 };
  uint32_t major = 1, minor = 0;
  void* context;
  void (*deleter)(Versioned*);
  uint64_t flags;
  Tensor tensor;
};

// In the order of mxl_dtype.
constexpr ElementType kElementTypes[] = {{ElementType::kFloat, 32},  {ElementType::kFloat, 64},
                                         {ElementType::kFloat, 16},  {ElementType::kUnsigned, 8},
                                         {ElementType::kSigned, 32}, {ElementType::kSigned, 8},
                                         {ElementType::kSigned, 64}, {ElementType::kBool, 8}};

template <class Managed>
void destroy(void* tensor) {
  auto* managed = static_cast<Managed*>(tensor);
  if (managed->deleter) managed->deleter(managed);
}

// ---- Out ----

template <class Managed>
struct Export {
  explicit Export(Array source)
      : array(std::move(source)), shape(array.shape()), layout(Layout::contiguous(shape)) {
    managed.tensor = {array.storage().expose() + array.byte_offset(),
                      Tensor::kCpu,
                      0,
                      shape.rank(),
                      kElementTypes[static_cast<int>(array.dtype())],
                      shape.begin(),
                      layout.strides,
                      0};
    managed.context = this;
    managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->context); };
  }
  ~Export() { array.storage().conceal(); }

  Array array;
  Shape shape;
  Layout layout;
  Managed managed{};
};

// ---- In ----

DType dtype_of(ElementType type) {
  for (int dtype = 0; dtype <= MXL_BOOL; ++dtype) {
    const ElementType own = kElementTypes[dtype];
    if (own.code == type.code && own.bits == type.bits && type.lanes == 1) return DType(dtype);
  }
  constexpr const char* kKinds[] = {"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  const bool has_name = type.code <= ElementType::kBool && type.lanes == 1;
  fail(MXL_TYPE_ERROR, "from_dlpack: the element type ",
       has_name ? join(kKinds[type.code], type.bits)
                : join("with code ", type.code, " and ", type.lanes, " lanes"),
       " is not supported");
}

bool is_contiguous(const Tensor& tensor, const Shape& shape) {
  const Layout expected = Layout::contiguous(shape);
  for (int axis = 0; tensor.strides && axis < shape.rank(); ++axis) {
    if (shape[axis] > 1 && tensor.strides[axis] != expected.strides[axis]) return false;
  }
  return true;
}

bool is_aligned(const Tensor& tensor, DType dtype) {
  return (reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset) % item_size(dtype) == 0;
}

// Why an array cannot be a view of this memory; null if it can.
const char* obstacle(const Tensor& tensor, const Type& type, bool is_read_only) {
  if (is_read_only) return "read-only";
  if (!is_aligned(tensor, type.dtype)) return "misaligned";
  return is_contiguous(tensor, type.shape) ? nullptr : "not contiguous";
}

// Calls the deleter when the last array goes, but only if the import has succeeded.
struct Ownership {
  ~Ownership() {
    if (release) call_front_end([&] { release(managed); });
  }
  void (*release)(void*) = nullptr;
  void* managed = nullptr;
};

Array import_tensor(const Tensor& tensor, bool is_read_only, int flags,
                    const std::shared_ptr<Ownership>& owner) {
  if (tensor.device_type != Tensor::kCpu && tensor.device_type != Tensor::kPinnedCpu) {
    fail(MXL_UNSUPPORTED, "from_dlpack: the tensor is on a device of type ", tensor.device_type,
         ", and mxlite runs on the CPU only");
  }
  const Type type{Shape(given<int64_t>(tensor.shape, tensor.rank)).or_scalar(),
                  dtype_of(tensor.type)};
  const int64_t size = type.shape.checked_elements();
  if (size == 0) return Array::empty(type.shape, type.dtype);
  Tensor source = tensor;
  if (source.rank == 0) source.strides = nullptr;
  std::byte* data = &given(static_cast<std::byte*>(source.data)) + source.byte_offset;
  const char* reason = obstacle(source, type, is_read_only);
  require(!reason || !(flags & MXL_DLPACK_SHARE), "from_dlpack: the tensor is ", reason,
          ", so it cannot be shared without a copy");
  // If it is strided, only the address counts.
  const Array view(type, Storage::wrap(data, size * item_size(type.dtype), {}, owner), 0);
  if (!reason && !(flags & MXL_DLPACK_COPY)) return view;
  if (is_contiguous(source, type.shape)) return view.clone();
  require(is_aligned(source, type.dtype), "from_dlpack: the tensor is strided and misaligned");
  const Array copy = view.empty_like();
  Layout from;
  std::copy_n(source.strides, source.rank, from.strides);
  copy_strided(type.shape, view, from, copy, Layout::contiguous(type.shape));
  return copy;
}

void check_flags(int flags) {
  require(!(flags & ~(MXL_DLPACK_VERSIONED | MXL_DLPACK_COPY | MXL_DLPACK_SHARE)), "the flags ",
          flags, " are not valid");
}

const char* (*capsule_name)(void*) = nullptr;
void* (*capsule_pointer)(void*, const char*) = nullptr;

}  // namespace

mxl_status mxl_dlpack_export(const mxl_array* array, int flags, void** tensor) {
  return guarded([&] {
    check_flags(flags);
    void*& slot = given(tensor);
    Array source = flags & MXL_DLPACK_COPY ? given(array).clone() : given(array).detached();
    if (flags & MXL_DLPACK_VERSIONED) {
      Versioned& managed = (new Export<Versioned>(std::move(source)))->managed;
      if (flags & MXL_DLPACK_COPY) managed.flags = Versioned::kCopied;
      slot = &managed;
    } else {
      slot = &(new Export<Unversioned>(std::move(source)))->managed;
    }
  });
}

mxl_status mxl_dlpack_import(void* tensor, int flags, mxl_array** result) {
  return guarded([&] {
    check_flags(flags);
    const auto owner = std::make_shared<Ownership>();
    if (flags & MXL_DLPACK_VERSIONED) {
      const Versioned& managed = given(static_cast<Versioned*>(tensor));
      if (managed.major != 1) fail(MXL_UNSUPPORTED, "DLPack ", managed.major, " is not supported");
      const bool is_read_only = managed.flags & Versioned::kReadOnly;
      give(result, import_tensor(managed.tensor, is_read_only, flags, owner));
      owner->release = destroy<Versioned>;
    } else {
      const Unversioned& managed = given(static_cast<Unversioned*>(tensor));
      give(result, import_tensor(managed.tensor, false, flags, owner));
      owner->release = destroy<Unversioned>;
    }
    owner->managed = tensor;
  });
}

void mxl_dlpack_free_capsule(void* capsule) {
  // Whoever takes the tensor over renames the capsule.
  const char* name = capsule && capsule_name && capsule_pointer ? capsule_name(capsule) : nullptr;
  if (!name) return;
  if (!std::strcmp(name, "dltensor")) destroy<Unversioned>(capsule_pointer(capsule, name));
  if (!std::strcmp(name, "dltensor_versioned")) destroy<Versioned>(capsule_pointer(capsule, name));
}

void mxl_dlpack_set_capsule_hooks(const char* (*get_name)(void*),
                                  void* (*get_pointer)(void*, const char*)) {
  capsule_name = get_name;
  capsule_pointer = get_pointer;
}
