/* Kernels come in families. `kernel/NAME.h` declares a family's table of functions, and
 * `kernel/NAME_body.h` defines them once, on the types of vector.h. base.c, avx2.c and avx512.c
 * compile every body for their instruction set. Callers write `tl_NAME(context)->function()`. */
#ifndef TL_KERNEL_DISPATCH_H
#define TL_KERNEL_DISPATCH_H

#include "base/context.h"

/* TL_MOST_LANES is the widest that is compiled. mingw's gcc gets four: see avx2.c. */
#if !defined(__x86_64__) || !defined(__GNUC__)
#define TL_MOST_LANES 2
#define TL_AVX2_KERNELS(family) tl_##family##_base
#define TL_AVX512_KERNELS(family) tl_##family##_base
#elif defined(_WIN32) && !defined(__clang__)
#define TL_MOST_LANES 4
#define TL_AVX2_KERNELS(family) tl_##family##_avx2
#define TL_AVX512_KERNELS(family) tl_##family##_avx2
#else
#define TL_MOST_LANES 8
#define TL_AVX2_KERNELS(family) tl_##family##_avx2
#define TL_AVX512_KERNELS(family) tl_##family##_avx512
#endif

#define TL_DECLARE_KERNELS(family)                                                                 \
  extern const tl_##family##_kernels tl_##family##_base, tl_##family##_avx2, tl_##family##_avx512; \
  static inline const tl_##family##_kernels *tl_##family(const tl_context *context) {              \
    if (context->isa == TL_ISA_AVX512) return &TL_AVX512_KERNELS(family);                          \
    if (context->isa == TL_ISA_AVX2) return &TL_AVX2_KERNELS(family);                              \
    return &tl_##family##_base;                                                                    \
  }

/* A multiple of every instruction set's lane count, for arrays padded to whole vectors. */
enum { TL_MAX_LANES = 8 };
static inline int tl_padded(int n) { return tl_block_count(n, TL_MAX_LANES) * TL_MAX_LANES; }

/* The widest instruction set that this processor runs. */
static inline tl_isa tl_widest_isa(void) {
#if TL_MOST_LANES >= 8
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) return TL_ISA_AVX512;
#endif
#if TL_MOST_LANES >= 4
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return TL_ISA_AVX2;
#endif
  return TL_ISA_BASE;
}

#endif
