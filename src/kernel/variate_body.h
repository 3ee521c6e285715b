#include "kernel/variate.h"
#include "kernel/vector.h"

KERNEL void exponentials(int n, const double *series, const double *u, int64_t *taken,
                         double *rest) {
  const mask one = (mask)splat(1);
  const vec log_2 = splat(series[0]), two_terms = splat(series[1]), three_terms = splat(series[2]);
  for (int i = 0; i < n; i += LANES) {
    /* Stepping down and up by one bit puts 1 + f in (1, 2], not [1, 2). */
    const mask mantissa = ((mask)load(u + i) - 1) & ((INT64_C(1) << TL_MANTISSA_BITS) - 1);
    const vec f = (vec)((mantissa | one) + 1) - 1;
    const mask two = f > log_2, three = f > two_terms, unusual = f > three_terms;
    vec least = vec_min(load(u + i + 1), load(u + i + 2));
    least = choose(three, vec_min(least, load(u + i + 3)), least);
    store(rest + i, choose(two & ~unusual, least * log_2, f));
    const mask count = (1 - two - two - three) & ~unusual;
    memcpy(taken + i, &count, sizeof count);
  }
}

const tl_variate_kernels KERNELS(variate) = {.exponentials = exponentials};
