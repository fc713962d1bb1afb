#include "api/boundary.h"
#include "ops/random/generator.h"

using namespace mxl;

mxl_status mxl_random_seed(uint64_t seed, int device_type, int device_id) {
  return guarded([&] {
    Device::checked(device_type, device_id);
    seed_streams(seed);
  });
}
