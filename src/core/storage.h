// The memory behind arrays, and the gate that every write to it passes.
#pragma once

#include <array>
#include <memory>

#include "core/error.h"
#include "core/ref.h"
#include "platform/function_ref.h"
#include "platform/memory.h"

namespace mxl {

struct Device {
  int32_t type = MXL_CPU, id = 0;

  // Refuses devices that this build cannot put data on.
  static Device checked(int64_t type, int64_t id);
  friend bool operator==(Device a, Device b) { return a.type == b.type && a.id == b.id; }
};

std::string to_text(Device device);

class Storage;

// Holds a storage's present values for a tape: the gate swaps in a copy before they are changed.
class Snapshot {
 public:
  explicit Snapshot(Ref<Storage> storage) : storage_(std::move(storage)) {}
  Ref<Storage> storage() const;

 private:
  friend class Storage;
  Ref<Storage> storage_;
};

// Names something computed from a storage's values, such as packed weights: a recipe, and the
// numbers that it depends on.
struct DerivedKey {
  const char* recipe;  // a string literal, compared by address
  std::array<int64_t, 8> numbers;
};

class Storage final : public RefCounted {
 public:
  static Ref<Storage> allocate(size_t bytes, Device device);
  // Memory that is owned elsewhere; `owner` keeps it alive.
  static Ref<Storage> wrap(void* data, size_t bytes, Device device, std::shared_ptr<void> owner);
  ~Storage() override;

  Device device() const { return device_; }
  size_t bytes() const { return bytes_; }
  const std::byte* data() const { return data_; }

  // The gate: first gives snapshots their copy, and drops what was derived from the old values.
  std::byte* mutable_data() {
    if (has_dependents_.load(std::memory_order_acquire)) release_dependents();
    return data_;
  }
  // After a long write: drops what a reader on another thread derived from half-written values.
  void finish_write() { mutable_data(); }
  // For memory that outside code can write at any time: nothing relies on its values until each
  // expose() has had its conceal().
  std::byte* expose();
  void conceal() { --exposures_; }

  // True if only one array refers to this storage, snapshots aside.
  bool has_one_user() const;
  // True if the sole owner may overwrite it without anyone noticing.
  bool is_reusable() const { return owners() == 1 && !exposures_; }

  // Writes by exchanging memory with a storage that is about to be freed. False if it cannot.
  bool take_memory(Storage& donor);

  std::shared_ptr<Snapshot> snapshot();

  // Null the first time that it is asked for these values, since they may never be used again.
  // From the second time on, the result of `make`, which is kept until the next write, as long as
  // all that is kept stays within a few times the storage's own size.
  std::shared_ptr<const Block> derived(const DerivedKey& key, FunctionRef<Block()> make);

 private:
  struct Dependents;

  Storage(size_t bytes, Device device);
  Ref<Storage> clone() const;
  Dependents& dependents();
  void release_dependents();

  std::byte* data_ = nullptr;
  size_t bytes_;
  Device device_;
  Block block_;
  std::atomic<int> exposures_{0};
  std::atomic<bool> has_dependents_{false};
  bool is_observed_ = false;
  std::weak_ptr<Snapshot> snapshot_;
  std::unique_ptr<Dependents> dependents_;
};

}  // namespace mxl
