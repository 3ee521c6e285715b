/* Every kernel on four lanes. */
#include "kernel/dispatch.h"

#if TL_MOST_LANES >= 4
#include <immintrin.h>

/* mingw's gcc puts 32-byte vectors on a stack that is aligned to only 16 (GCC bug 54412). Of the
 * instructions that it uses on them, only these moves mind, so the assembler gets their unaligned
 * twins instead, which are as fast. `tools/platforms windows` checks that none is left. */
#if TL_MOST_LANES == 4
#define REPLACED(aligned, twin) ".macro " #aligned " all:vararg\n" #twin " \\all\n.endm\n"
__asm__(REPLACED(vmovapd, vmovupd) REPLACED(vmovaps, vmovups) REPLACED(vmovdqa, vmovdqu));
#endif

#define LANES 4
#define TARGET __attribute__((target("avx2,fma")))
#define KERNELS(family) tl_##family##_avx2
#define NATIVE_MIN _mm256_min_pd
#define NATIVE_MAX _mm256_max_pd
#define NATIVE_SQRT _mm256_sqrt_pd
#define NATIVE_REGISTER "+x"
#define NATIVE_BITS(where) _mm256_movemask_pd((__m256d)(where))
#define FOLD_PAIRS(a, b) (_mm256_unpacklo_pd(a, b) + _mm256_unpackhi_pd(a, b))
#define FOLD_HALVES(a, b) (_mm256_blend_pd(a, b, 0xc) + _mm256_permute2f128_pd(a, b, 0x21))
#define NATIVE_LANE_SUMS(v) FOLD_HALVES(FOLD_PAIRS((v)[0], (v)[1]), FOLD_PAIRS((v)[2], (v)[3]))
#define FIRST_LANES(count) _mm256_cmpgt_epi64(_mm256_set1_epi64x(count), (__m256i){0, 1, 2, 3})
#define NATIVE_LOAD_FIRST(from, count, fill)                                                       \
  _mm256_blendv_pd(fill, _mm256_maskload_pd(from, FIRST_LANES(count)), (__m256d)FIRST_LANES(count))

#include "kernel/bodies.h"
#endif
