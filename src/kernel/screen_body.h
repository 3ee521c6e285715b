#include "kernel/screen.h"
#include "kernel/vector.h"

#include <math.h>

enum { BYTE_ROWS = 8 };

/* out = weight * (each ? each : shared), where either array may be NULL. */
INLINE void fill_slope(int n, const double *weight, const double *each, double shared,
                       double *out) {
  const double *source = each ? each : weight;
  int i = 0;
  if (each && weight)
    for (; i + LANES <= n; i += LANES) store(out + i, load(weight + i) * load(each + i));
  else if (source)
    for (; i + LANES <= n; i += LANES) store(out + i, (each ? 1 : shared) * load(source + i));
  else
    for (; i + LANES <= n; i += LANES) store(out + i, splat(shared));
  for (; i < n; i++) out[i] = (weight ? weight[i] : 1) * (each ? each[i] : shared);
}

KERNEL void screen_fill_slopes(const tl_slopes *slopes, tl_range rows, double *lo, double *hi) {
  const double *weight = slopes->weight ? slopes->weight + rows.from : NULL;
  fill_slope(rows.count, weight, slopes->row_lo ? slopes->row_lo + rows.from : NULL, slopes->lo,
             lo);
  fill_slope(rows.count, weight, slopes->row_hi ? slopes->row_hi + rows.from : NULL, slopes->hi,
             hi);
}

INLINE vec reach_of(tl_band band, const double *spread, int i, int count) {
  if (!spread) return splat(band.width);
  const vec own = load_first(spread + i, count, 1);
  return band.width * own * vec_max(band.boost * own, splat(1));
}

INLINE vec counted_within(const tl_residuals *rows, tl_band band, int i, int count) {
  const mask inside =
      vec_abs(load_first(rows->residual + i, count, NAN)) <= reach_of(band, rows->spread, i, count);
  const vec ones = keep_where(inside, splat(1));
  return rows->inflation ? ones * load_first(rows->inflation + i, count, 0) : ones;
}

KERNEL double screen_count_within(const tl_residuals *given, tl_band band) {
  const tl_residuals rows = *given;
  vec even = splat(0), odd = splat(0);
  int i = 0;
  for (; i + 2 * LANES <= rows.n; i += 2 * LANES) {
    even += counted_within(&rows, band, i, LANES);
    odd += counted_within(&rows, band, i + LANES, LANES);
  }
  for (; i < rows.n; i += LANES) even += counted_within(&rows, band, i, rows.n - i);
  return lane_sum(even + odd);
}

/* The rows of one byte, `left` of which exist. Returns those near the plane. */
INLINE unsigned classify_byte(const tl_screen_block *block, tl_band band, int first, int left) {
  unsigned above = 0, below = 0, near = 0;
  UNROLL
  for (int k = 0; k < BYTE_ROWS; k += LANES) {
    const int i = first + k, count = left - k;
    if (count <= 0) break;
    const vec r = load_first(block->residual + i, count, 0);
    const vec lo = load_first(block->lo + i, count, 0), hi = load_first(block->hi + i, count, 0);
    const vec reach = reach_of(band, block->spread, i, count);
    /* Rows that are not finite stay, for the solver to find. */
    const mask present = lo<hi, positive = r> splat(0);
    const mask aside = (vec_abs(r) < splat(INFINITY)) & ((vec_abs(r) > reach) | ~present);
    store_first(block->residual + i, count, keep_where(aside, choose(positive, hi, lo)));
    above |= lane_bits(aside & present & positive) << k;
    below |= lane_bits(aside & present & ~positive) << k;
    near |= lane_bits(~aside) << k;
  }
  block->above[first / BYTE_ROWS] = (uint8_t)above;
  block->below[first / BYTE_ROWS] = (uint8_t)below;
  return near;
}

KERNEL int screen_classify(const tl_screen_block *given, tl_band band, int *near) {
  const tl_screen_block block = *given;
  int count = 0;
  /* Sixty-four rows to a word, so that listing them mispredicts few branches. */
  for (int first = 0; first < block.n; first += 64) {
    const int end = tl_min(block.n, first + 64);
    uint64_t word = 0;
    int i = first;
    for (; i + BYTE_ROWS <= end; i += BYTE_ROWS)
      word |= (uint64_t)classify_byte(&block, band, i, BYTE_ROWS) << (i - first);
    if (i < end) word |= (uint64_t)classify_byte(&block, band, i, end - i) << (i - first);
    for (; word; word &= word - 1) near[count++] = first + __builtin_ctzll(word);
  }
  return count;
}

/* The suspects among the rows of one byte, `left` of which exist. */
INLINE unsigned suspect_byte(const tl_screen_block *block, double small, int first, int left,
                             unsigned *ties) {
  unsigned positive = 0, negative = 0, zero = 0;
  UNROLL
  for (int k = 0; k < BYTE_ROWS; k += LANES) {
    const vec r = k < left ? load_first(block->residual + first + k, left - k, 0) : splat(0);
    positive |= lane_bits(r > splat(small)) << k;
    negative |= lane_bits(r < splat(-small)) << k;
    zero |= lane_bits(r == splat(0)) << k;
  }
  const unsigned above = block->above[(unsigned)first / BYTE_ROWS],
                 below = block->below[(unsigned)first / BYTE_ROWS];
  *ties |= zero & (above | below);
  return 0xff & ~(zero | (positive & ~below) | (negative & ~above));
}

KERNEL int screen_suspects(const tl_screen_block *given, double small, int *rows, bool *tied) {
  const tl_screen_block block = *given;
  unsigned ties = 0;
  int count = 0, i = 0;
  for (; i + BYTE_ROWS <= block.n; i += BYTE_ROWS)
    count = append_lanes(suspect_byte(&block, small, i, BYTE_ROWS, &ties), i, rows, count);
  if (i < block.n)
    count = append_lanes(suspect_byte(&block, small, i, block.n - i, &ties), i, rows, count);
  *tied |= ties != 0;
  return count;
}

INLINE vec row_costs(const tl_screen_block *block, int i, int count) {
  const vec r = load_first(block->residual + i, count, 0);
  return vec_max(r * load_first(block->lo + i, count, 0), r * load_first(block->hi + i, count, 0));
}

KERNEL double screen_loss(const tl_screen_block *block) {
  vec even = splat(0), odd = splat(0);
  int i = 0;
  for (; i + 2 * LANES <= block->n; i += 2 * LANES) {
    even += row_costs(block, i, LANES);
    odd += row_costs(block, i + LANES, LANES);
  }
  for (; i < block->n; i += LANES) even += row_costs(block, i, block->n - i);
  return lane_sum(even + odd);
}

KERNEL void screen_subtract(int n, const double *a, const double *b, double *out) {
  int i = 0;
  for (; i + LANES <= n; i += LANES) store(out + i, load(a + i) - load(b + i));
  for (; i < n; i++) out[i] = a[i] - b[i];
}

const tl_screen_kernels KERNELS(screen) = {.fill_slopes = screen_fill_slopes,
                                           .count_within = screen_count_within,
                                           .classify = screen_classify,
                                           .suspects = screen_suspects,
                                           .loss = screen_loss,
                                           .subtract = screen_subtract};
