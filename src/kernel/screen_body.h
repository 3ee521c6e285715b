#include "kernel/screen.h"
#include "kernel/vector.h"

#include <math.h>

enum { BYTE_ROWS = 8 };

KERNEL void screen_fill_slopes(const tl_slopes *slopes, tl_range rows, double *lo, double *hi) {
  const tl_slopes own = *slopes;
  for (int i = 0; i < rows.count; i += LANES) {
    const int at = rows.from + i, left = rows.count - i;
    const vec weight = own.weight ? load_first(own.weight + at, left, 0) : splat(1);
    store_first(lo + i, left,
                weight * (own.row_lo ? load_first(own.row_lo + at, left, 0) : splat(own.lo)));
    store_first(hi + i, left,
                weight * (own.row_hi ? load_first(own.row_hi + at, left, 0) : splat(own.hi)));
  }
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
    vec reach = splat(band.width);
    if (block->spread) {
      const vec spread = load_first(block->spread + i, count, 0);
      reach *= spread * (1 + band.boost * spread);
    }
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

KERNEL int screen_suspects(const tl_screen_block *block, double small, int *rows, bool *tied) {
  const int n = block->n;
  const double *residual = block->residual;
  unsigned ties = 0;
  int count = 0;
  for (int i = 0; i < n; i += BYTE_ROWS) {
    unsigned positive = 0, negative = 0, zero = 0;
    UNROLL
    for (int k = 0; k < BYTE_ROWS; k += LANES) {
      const vec r = i + k < n ? load_first(residual + i + k, n - i - k, 0) : splat(0);
      positive |= lane_bits(r > splat(small)) << k;
      negative |= lane_bits(r < splat(-small)) << k;
      zero |= lane_bits(r == splat(0)) << k;
    }
    const unsigned above = block->above[i / BYTE_ROWS], below = block->below[i / BYTE_ROWS];
    ties |= zero & (above | below);
    count =
        append_lanes(0xff & ~(zero | (positive & ~below) | (negative & ~above)), i, rows, count);
  }
  *tied |= ties != 0;
  return count;
}

KERNEL double screen_loss(const tl_screen_block *block) {
  vec sum = splat(0);
  for (int i = 0; i < block->n; i += LANES) {
    const int left = block->n - i;
    const vec r = load_first(block->residual + i, left, 0);
    sum += vec_max(r * load_first(block->lo + i, left, 0), r * load_first(block->hi + i, left, 0));
  }
  return lane_sum(sum);
}

KERNEL void screen_subtract(int n, const double *a, const double *b, double *out) {
  int i = 0;
  for (; i + LANES <= n; i += LANES) store(out + i, load(a + i) - load(b + i));
  for (; i < n; i++) out[i] = a[i] - b[i];
}

KERNEL void screen_row_lengths(const tl_matrix *z, double *out) {
  for (int i = 0; i < z->n; i += LANES) {
    vec square = splat(0);
    for (int j = 0; j < z->p; j++) {
      const vec entry = load_first(z->column[j] + i, z->n - i, 0);
      square += entry * entry;
    }
    store_first(out + i, z->n - i, vec_sqrt(square));
  }
}

const tl_screen_kernels KERNELS(screen) = {.fill_slopes = screen_fill_slopes,
                                           .classify = screen_classify,
                                           .suspects = screen_suspects,
                                           .loss = screen_loss,
                                           .subtract = screen_subtract,
                                           .row_lengths = screen_row_lengths};
