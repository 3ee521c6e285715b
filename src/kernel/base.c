/* Every kernel on two lanes: SSE2, NEON, or whatever the compiler makes of them. */
#define LANES 2
#define TARGET
#define KERNELS(family) tl_##family##_base

#ifdef __SSE2__
#include <emmintrin.h>
#define NATIVE_MIN _mm_min_pd
#define NATIVE_MAX _mm_max_pd
#define NATIVE_SQRT _mm_sqrt_pd
#define NATIVE_BITS(where) _mm_movemask_pd((__m128d)(where))
#endif

#include "kernel/bodies.h"
