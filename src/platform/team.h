// The threads behind parallel loops. Each calling thread has workers of its own.
//
// Work is offered, not assigned: what a worker has not started by the time that the caller is
// free, the caller does itself. So a loop never waits for a thread that another program keeps off
// its core, as one of OpenMP's would at each barrier.
#pragma once

#include "platform/function_ref.h"

namespace mxl {

// Calls body(member), which must not throw, once for each member. They may or may not overlap.
void run_on_team(int members, FunctionRef<void(int member)> body);
// True within such a call.
bool is_in_team();

// Spins for a few times as long as sleeping and waking would take. False if it did not happen.
bool spin_until(FunctionRef<bool()> has_happened);

}  // namespace mxl
