/* Every kernel on four lanes. */
#include "kernel/dispatch.h"

#if TL_WIDE_KERNELS
#include <immintrin.h>

#define LANES 4
#define TARGET __attribute__((target("avx2,fma")))
#define KERNELS(family) tl_##family##_avx2
#define NATIVE_MIN _mm256_min_pd
#define NATIVE_MAX _mm256_max_pd
#define NATIVE_SQRT _mm256_sqrt_pd
#define NATIVE_BITS(where) _mm256_movemask_pd((__m256d)(where))
#define FIRST_LANES(count) _mm256_cmpgt_epi64(_mm256_set1_epi64x(count), (__m256i){0, 1, 2, 3})
#define NATIVE_LOAD_FIRST(from, count, fill)                                                       \
  _mm256_blendv_pd(fill, _mm256_maskload_pd(from, FIRST_LANES(count)), (__m256d)FIRST_LANES(count))

#include "kernel/bodies.h"
#endif
