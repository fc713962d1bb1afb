#include "core/storage.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/mode.h"
#include "core/observer.h"
#include "platform/lock.h"
#include "platform/sanitizer.h"

namespace mxl {
namespace {

constexpr size_t kMostInlineBytes = kIsSanitized ? 0 : 512;  // allocated with their Storage
constexpr size_t kMostDerived = 256;
// Room for each form of a convolution's weights, Winograd's fourfold one among them, and padding.
constexpr size_t kMostDerivedShare = 12, kDerivedAllowance = 1 << 20;

struct Derived {
  DerivedKey key;
  std::shared_ptr<const Block> value;
};

}  // namespace

Device Device::checked(int64_t type, int64_t id) {
  if (type == MXL_GPU) {
    fail(MXL_UNSUPPORTED, "gpu(", id, ") is not available: mxlite runs on the CPU only");
  }
  require(type == MXL_CPU || type == MXL_CPU_PINNED || type == MXL_CPU_SHARED,
          "there is no device of type ", type);
  require(id >= 0 && id <= INT32_MAX, "there is no device with the number ", id);
  return {static_cast<int32_t>(type), static_cast<int32_t>(id)};
}

std::string to_text(Device device) {
  const char* suffix = device.type == MXL_CPU_PINNED ? "_pinned" : "_shared";
  return join("cpu", device.type == MXL_CPU ? "" : suffix, "(", device.id, ")");
}

Ref<Storage> Snapshot::storage() const {
  Lock lock;
  return storage_;
}

struct Storage::Dependents {
  std::vector<Derived> derived;
  std::shared_ptr<void> owner;

  Derived* find(const DerivedKey& key) {
    for (Derived& entry : derived) {
      if (entry.key.recipe == key.recipe && entry.key.numbers == key.numbers) return &entry;
    }
    return nullptr;
  }
};

Storage::Storage(size_t bytes, Device device) : bytes_(bytes), device_(device) {}

Storage::~Storage() {
  if (is_observed_) Observer::installed->memory_changed(-static_cast<int64_t>(bytes_));
}

Ref<Storage> Storage::allocate(size_t bytes, Device device) {
  constexpr size_t header = (sizeof(Storage) + 15) / 16 * 16;
  const bool is_inline = bytes <= kMostInlineBytes;
  auto* memory = static_cast<std::byte*>(allocate_small(header + (is_inline ? bytes : 0)));
  auto storage = Ref<Storage>::adopt(::new (memory) Storage(bytes, device));
  if (!is_inline) storage->block_ = Block(bytes);
  storage->data_ = is_inline ? memory + header : static_cast<std::byte*>(storage->block_.data());
  if (Observer::watches(MXL_PROFILE_MEMORY) && bytes > 0) {
    Observer::installed->memory_changed(bytes);
    storage->is_observed_ = true;
  }
  return storage;
}

Ref<Storage> Storage::wrap(void* data, size_t bytes, Device device, std::shared_ptr<void> owner) {
  Ref<Storage> storage = allocate(0, device);
  storage->data_ = static_cast<std::byte*>(data);
  storage->bytes_ = bytes;
  storage->dependents().owner = std::move(owner);
  storage->exposures_ = 1;
  return storage;
}

Ref<Storage> Storage::clone() const {
  Ref<Storage> copy = allocate(bytes_, device_);
  if (bytes_ > 0) std::memcpy(copy->data_, data_, bytes_);
  return copy;
}

Storage::Dependents& Storage::dependents() {
  if (!dependents_) dependents_ = std::make_unique<Dependents>();
  return *dependents_;
}

std::byte* Storage::expose() {
  ++exposures_;
  return mutable_data();
}

bool Storage::take_memory(Storage& donor) {
  constexpr size_t kLeastWorthwhile = 64 << 10;
  const bool are_alike = bytes_ == donor.bytes_ && bytes_ >= kLeastWorthwhile;
  if (!are_alike || exposures_ || !donor.is_reusable() || !is_alone()) return false;
  mutable_data();
  std::swap(block_, donor.block_);
  std::swap(data_, donor.data_);
  return true;
}

bool Storage::has_one_user() const {
  if (owners() != 2) return owners() == 1;
  Lock lock;
  return !snapshot_.expired();
}

std::shared_ptr<Snapshot> Storage::snapshot() {
  if (exposures_) return std::make_shared<Snapshot>(clone());
  Lock lock;
  std::shared_ptr<Snapshot> shared = snapshot_.lock();
  if (!shared) snapshot_ = shared = std::make_shared<Snapshot>(Ref<Storage>::share(this));
  has_dependents_.store(true, std::memory_order_release);
  return shared;
}

void Storage::release_dependents() {
  // These are declared first, so that they are freed after the lock is.
  std::shared_ptr<Snapshot> snapshot;
  std::vector<Derived> stale;
  Ref<Storage> copy;
  {
    Lock lock;
    snapshot = snapshot_.lock();
  }
  if (snapshot) copy = clone();
  Lock lock;
  if (snapshot && snapshot->storage_.get() == this) std::swap(snapshot->storage_, copy);
  snapshot_.reset();
  if (dependents_) stale.swap(dependents_->derived);
  has_dependents_.store(false, std::memory_order_release);
}

std::shared_ptr<const Block> Storage::derived(const DerivedKey& key, FunctionRef<Block()> make) {
  if (exposures_) return nullptr;
  {
    Lock lock;
    const Derived* entry = dependents().find(key);
    if (!entry) {
      if (dependents_->derived.size() < kMostDerived) dependents_->derived.push_back({key, {}});
      has_dependents_.store(true, std::memory_order_release);
      return nullptr;
    }
    if (entry->value) return entry->value;
  }
  const auto value = std::make_shared<const Block>(make());
  Lock lock;
  Derived* entry = dependents_->find(key);
  size_t kept = value->capacity();
  for (const Derived& other : dependents_->derived)
    kept += other.value ? other.value->capacity() : 0;
  if (entry && !entry->value && kept <= kMostDerivedShare * bytes_ + kDerivedAllowance)
    entry->value = value;
  return value;
}

}  // namespace mxl
