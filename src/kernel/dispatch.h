/* Kernels come in families. `kernel/NAME.h` declares a family's table of functions, and
 * `kernel/NAME_body.h` defines them once, on the types of vector.h. base.c, avx2.c and avx512.c
 * compile every body for their instruction set. Callers write `tl_NAME(context)->function()`. */
#ifndef TL_KERNEL_DISPATCH_H
#define TL_KERNEL_DISPATCH_H

#include "base/context.h"

/* mingw's gcc misaligns wide vectors on the stack (GCC bug 54412). */
#if defined(__x86_64__) && defined(__GNUC__) && (!defined(_WIN32) || defined(__clang__))
#define TL_WIDE_KERNELS 1
#define TL_DECLARE_KERNELS(family)                                                                 \
  extern const tl_##family##_kernels tl_##family##_base, tl_##family##_avx2, tl_##family##_avx512; \
  static inline const tl_##family##_kernels *tl_##family(const tl_context *context) {              \
    if (context->isa == TL_ISA_AVX512) return &tl_##family##_avx512;                               \
    return context->isa == TL_ISA_AVX2 ? &tl_##family##_avx2 : &tl_##family##_base;                \
  }
#else
#define TL_WIDE_KERNELS 0
#define TL_DECLARE_KERNELS(family)                                                                 \
  extern const tl_##family##_kernels tl_##family##_base;                                           \
  static inline const tl_##family##_kernels *tl_##family(const tl_context *context) {              \
    (void)context;                                                                                 \
    return &tl_##family##_base;                                                                    \
  }
#endif

/* A multiple of every instruction set's lane count, for arrays padded to whole vectors. */
enum { TL_MAX_LANES = 8 };
static inline int tl_padded(int n) { return tl_block_count(n, TL_MAX_LANES) * TL_MAX_LANES; }

/* The widest instruction set that this processor runs. */
static inline tl_isa tl_widest_isa(void) {
#if TL_WIDE_KERNELS
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) return TL_ISA_AVX512;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return TL_ISA_AVX2;
#endif
  return TL_ISA_BASE;
}

#endif
