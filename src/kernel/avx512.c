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
#define NATIVE_REGISTER "+v"
#define NATIVE_BITS(where) _mm512_movepi64_mask((__m512i)(where))
#define FOLD_PAIRS(a, b) (_mm512_unpacklo_pd(a, b) + _mm512_unpackhi_pd(a, b))
#define FOLD_QUARTERS(a, b) (_mm512_shuffle_f64x2(a, b, 0x88) + _mm512_shuffle_f64x2(a, b, 0xdd))
#define FOLD_FOUR(v) FOLD_QUARTERS(FOLD_PAIRS((v)[0], (v)[1]), FOLD_PAIRS((v)[2], (v)[3]))
#define NATIVE_LANE_SUMS(v) FOLD_QUARTERS(FOLD_FOUR(v), FOLD_FOUR(v))
#define FIRST_LANES(count) ((__mmask8)((count) > 0 ? (1u << (count)) - 1 : 0))
#define NATIVE_LOAD_FIRST(from, count, fill) _mm512_mask_loadu_pd(fill, FIRST_LANES(count), from)
#endif

#include "kernel/bodies.h"
#endif
