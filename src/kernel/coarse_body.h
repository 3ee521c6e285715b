#include "kernel/coarse.h"
#include "kernel/vector.h"

#include <math.h>

/* A vector of words holds four vectors of rows, one in each byte. */
typedef float singles __attribute__((vector_size(8 * LANES)));
typedef uint32_t words __attribute__((vector_size(8 * LANES)));
typedef int32_t levels __attribute__((vector_size(4 * LANES)));
typedef uint32_t half_words __attribute__((vector_size(4 * LANES)));
enum { SINGLES = 2 * LANES };

KERNEL tl_coarse_scale coarse_round(int n, const double *values, uint8_t *bytes) {
  vec low = splat(values[0]), high = low, squares = splat(0);
  for (int i = 0; i < n; i += LANES) {
    low = vec_min(low, load_first(values + i, n - i, values[0]));
    high = vec_max(high, load_first(values + i, n - i, values[0]));
  }
  const double least = -lane_max(-low), step = (lane_max(high) - least) / 255;
  const double per_step = step > 1e-290 ? 1 / step : 0;
  for (int first = 0; first < n || first % TL_COARSE_UNIT != 0; first += 4 * SINGLES) {
    for (int half = 0; half < 2; half++) {
      half_words word = {0};
      UNROLL
      for (int k = 0; k < 4; k++) {
        const int i = first + k * SINGLES + half * LANES;
        const vec above =
            (i < n ? load_first(values + i, n - i, values[0]) : splat(values[0])) - least;
        const levels level = __builtin_convertvector(above * per_step + 0.5, levels);
        const vec error = above - step * __builtin_convertvector(level, vec);
        squares += error * error;
        word |= (half_words)level << (8 * k);
      }
      memcpy(bytes + first + half * 4 * LANES, &word, sizeof word);
    }
  }
  return (tl_coarse_scale){least, step, sqrt(lane_sum(squares))};
}

KERNEL double coarse_dot(int n, const uint8_t *bytes, const float *v) {
  double total = 0;
  for (int first = 0; first < n; first += TL_COARSE_RUN * 4 * SINGLES) {
    singles sum[4] = {{0}};
    for (int i = first; i < tl_min(n, first + TL_COARSE_RUN * 4 * SINGLES); i += 4 * SINGLES) {
      words packed;
      memcpy(&packed, bytes + i, sizeof packed);
      UNROLL
      for (int k = 0; k < 4; k++) {
        /* The byte becomes the top of the fraction of a number from 1 to 2. */
        const words moved = k < 2 ? packed << (15 - 8 * k) : packed >> (8 * k - 15);
        singles factor;
        memcpy(&factor, v + i + k * SINGLES, sizeof factor);
        sum[k] += factor * (singles)((moved & 0x007f8000u) | 0x3f800000u);
      }
    }
    const singles all = (sum[0] + sum[1]) + (sum[2] + sum[3]);
    float part = 0;
    UNROLL
    for (int k = 0; k < LANES; k++) part += all[k] + all[k + LANES];
    total += (double)part;
  }
  return total;
}

const tl_coarse_kernels KERNELS(coarse) = {.round = coarse_round, .dot = coarse_dot};
