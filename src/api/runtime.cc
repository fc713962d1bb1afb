#include <cstdlib>

#include "api/boundary.h"
#include "core/mode.h"
#include "platform/isa.h"
#include "platform/parallel.h"

using namespace mxl;

mxl_status mxl_runtime_isa(const char** name) {
  return guarded([&] {
    if (!isa_request_honoured()) {
      fail(MXL_VALUE_ERROR, "MXLITE_ISA must name an instruction set of this CPU, at most ",
           isa_name(active_isa), ", not '", std::string(std::getenv("MXLITE_ISA")), "'");
    }
    given(name) = isa_name(active_isa);
  });
}

int mxl_runtime_threads() { return max_threads(); }

void mxl_runtime_set_threads(int count) { set_max_threads(count); }

void mxl_runtime_trim() { trim_memory(); }

void mxl_runtime_set_lock_hooks(void* (*release)(), void (*acquire)(void*)) {
  lock_hooks = release && acquire ? LockHooks{release, acquire} : LockHooks{};
}

void mxl_runtime_set_warning_handler(int (*handler)(const char*)) { warning_handler = handler; }
