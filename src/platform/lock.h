#pragma once

namespace mxl {

// Holds the library's one mutex, which stays usable across fork. It guards short bookkeeping only:
// while it is held, take no Block, free no Array and call no operator.
class Lock {
 public:
  Lock();
  ~Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
};

}  // namespace mxl
