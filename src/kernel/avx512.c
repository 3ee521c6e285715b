/* Every kernel on eight lanes. TL_EMULATE_AVX512 builds them from plain instructions, so that
 * they can be tested on any x86-64 processor. */
#include "kernel/dispatch.h"

#if TL_MOST_LANES >= 8
#include <immintrin.h>

#define LANES 8
#define KERNELS(family) tl_##family##_avx512
#ifdef TL_EMULATE_AVX512
#define TARGET
#else
#define TARGET __attribute__((target("avx512f,avx512dq,fma")))
#define NATIVE_MIN _mm512_min_pd
#define NATIVE_MAX _mm512_max_pd
#define NATIVE_SQRT _mm512_sqrt_pd
#define NATIVE_BITS(where) _mm512_movepi64_mask((__m512i)(where))
#define NATIVE_LOAD_FIRST(from, count, fill)                                                       \
  _mm512_mask_loadu_pd(fill, (__mmask8)((count) > 0 ? (1u << (count)) - 1 : 0), from)
#endif

#include "kernel/bodies.h"
#endif
