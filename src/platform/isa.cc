#include "platform/isa.h"

#include <cstdlib>
#include <string_view>

namespace mxl {
namespace {

Isa best_isa() {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::baseline;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
  return avx512 ? Isa::avx512 : Isa::avx2;
#else
  return Isa::baseline;
#endif
}

std::string_view requested_isa() {
  const char* name = std::getenv("MXLITE_ISA");
  return name ? name : "";
}

Isa choose_isa() {
  const Isa best = best_isa();
  for (Isa isa : {Isa::baseline, Isa::avx2}) {
    if (isa < best && requested_isa() == isa_name(isa)) return isa;
  }
  return best;
}

}  // namespace

const Isa active_isa = choose_isa();

const char* isa_name(Isa isa) {
#ifdef __x86_64__
  constexpr const char* names[] = {"sse2", "avx2", "avx512"};
#else
  constexpr const char* names[] = {"neon"};
#endif
  return names[static_cast<int>(isa)];
}

bool isa_request_honoured() {
  return requested_isa().empty() || requested_isa() == isa_name(active_isa);
}

}  // namespace mxl
