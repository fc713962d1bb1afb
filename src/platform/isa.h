// The instruction sets that kernels are built for, and the choice among them.
#pragma once

namespace mxl {

enum class Isa { baseline, avx2, avx512 };  // the baseline is SSE2 or NEON

extern const Isa active_isa;
const char* isa_name(Isa isa);
// False if MXLITE_ISA is set to something that this CPU cannot run.
bool isa_request_honoured();

}  // namespace mxl

// MXL_KERNEL(gemm, float) is the build of `template <Isa, class T> gemm` that suits this CPU.
#ifdef __x86_64__
#define MXL_KERNEL(name, T)                                              \
  (::mxl::active_isa == ::mxl::Isa::avx512 ? name<::mxl::Isa::avx512, T> \
   : ::mxl::active_isa == ::mxl::Isa::avx2 ? name<::mxl::Isa::avx2, T>   \
                                           : name<::mxl::Isa::baseline, T>)
#else
#define MXL_KERNEL(name, T) (name<::mxl::Isa::baseline, T>)
#endif
