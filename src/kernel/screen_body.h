#include "kernel/chunk.h"
#include "kernel/dense.h"
#include "kernel/screen.h"

#include <math.h>

enum { BYTE_ROWS = 8, BYTE_VECTORS = BYTE_ROWS / LANES };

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

/* Both passes run the last sweep over the columns themselves, so that the work on each row goes on
 * while memory fetches the next. This runs the others, and returns what they leave of y. */
INLINE const double *sweep_leading(const tl_screen_block *block, sweep *last) {
  const tl_matrix *x = block->x;
  const int width = sweep_width(x->p);
  aim_sweep(x, (tl_range){x->p - width, width}, block->rows.from, -1, block->coef, last);
  if (!block->coef || width == x->p) return block->y;
  KERNELS(dense).combine(&(tl_matrix){x->n, x->p - width, x->column}, block->rows, -1, block->coef,
                         block->y, block->scratch);
  return block->scratch;
}

INLINE void store_bits(uint8_t *bytes, int i, int vectors, uint64_t bits) {
  UNROLL
  for (int k = 0; k < vectors / BYTE_VECTORS; k++)
    bytes[i / BYTE_ROWS + k] = (uint8_t)(bits >> 8 * k);
}

INLINE uint64_t load_bits(const uint8_t *bytes, int i, int vectors) {
  uint64_t bits = 0;
  UNROLL
  for (int k = 0; k < vectors / BYTE_VECTORS; k++)
    bits |= (uint64_t)bytes[i / BYTE_ROWS + k] << 8 * k;
  return bits;
}

INLINE uint64_t bits_at(mask where, int vector) {
  return (uint64_t)lane_bits(where) << vector * LANES;
}

typedef struct {
  tl_screen_block block;
  tl_band band;
  const double *spread, *start;
  const sweep *last;
  vec *pull; /* of its columns */
} classifying;

/* Returns the rows near the plane, and leaves each row's dual in the scratch. */
INLINE uint64_t classify_chunk(const classifying *job, int i, int vectors, int count) {
  const tl_screen_block *block = &job->block;
  uint64_t positive = 0, near = 0, present = 0;
  vec v[CHUNK];
  sum_chunk(job->last, block->coef ? job->last->width : 0, job->start, i, vectors, count, v);
  UNROLL
  for (int k = 0; k < vectors; k++) {
    const int at = i + k * LANES, left = count - k * LANES;
    const vec lo = load_first(block->lo + at, left, 0), hi = load_first(block->hi + at, left, 0);
    const vec size = vec_abs(v[k]), reach = reach_of(job->band, job->spread, at, left);
    /* Rows that are not finite stay, for the solver to find. */
    const mask aside = (size < splat(INFINITY)) & ((size > reach) | (lo == hi));
    positive |= bits_at(v[k] > splat(0), k);
    present |= bits_at(lo != hi, k);
    near |= bits_at(~aside, k);
    v[k] = keep_where(aside, choose(v[k] > splat(0), hi, lo));
    store_first(block->scratch + at, left, v[k]);
  }
  store_bits(block->above, i, vectors, present & ~near & positive);
  store_bits(block->below, i, vectors, present & ~near & ~positive);
  for (int j = 0; j < job->last->width; j++) {
    vec sum[2] = {job->pull[j], splat(0)};
    UNROLL
    for (int k = 0; k < vectors; k++)
      sum[k % 2] += v[k] * load_first(job->last->column[j] + i + k * LANES, count - k * LANES, 0);
    job->pull[j] = sum[0] + sum[1];
  }
  return near;
}

KERNEL int screen_classify(const tl_screen_block *block, tl_band band, const double *spread,
                           double *pull, int *near) {
  const int n = block->rows.count;
  sweep last;
  vec sums[STREAMS];
  const double *start = sweep_leading(block, &last);
  const classifying job = {*block, band, spread, start, &last, sums};
  for (int j = 0; j < last.width; j++) sums[j] = splat(0);
  int count = 0, i = 0;
  /* Sixty-four rows to a word, so that listing them mispredicts few branches. */
  for (; i + 64 <= n; i += 64) {
    uint64_t word = 0;
    for (int k = 0; k < 64; k += CHUNK_ROWS)
      word |= classify_chunk(&job, i + k, CHUNK, CHUNK_ROWS) << k;
    count = append_lanes(word, i, near, count);
  }
  for (; i < n; i += BYTE_ROWS)
    count = append_lanes(classify_chunk(&job, i, BYTE_VECTORS, n - i), i, near, count);
  const tl_matrix leading = {block->x->n, block->x->p - last.width, block->x->column};
  KERNELS(dense).accumulate(&leading, block->rows, block->scratch, pull);
  for (int j = 0; j < last.width; j++) pull[leading.p + j] += lane_sum(sums[j]);
  return count;
}

typedef struct {
  tl_screen_block block;
  tl_screen_tally tally;
  const double *start;
  const sweep *last;
  vec loss[2];
  uint64_t ties;
} checking;

/* Returns the suspects. */
INLINE uint64_t check_chunk(checking *job, int i, int vectors, int count) {
  const tl_screen_block *block = &job->block;
  uint64_t positive = 0, clear = 0, other_than_zero = 0;
  vec r[CHUNK];
  sum_chunk(job->last, job->last->width, job->start, i, vectors, count, r);
  UNROLL
  for (int k = 0; k < vectors; k++) {
    const int at = i + k * LANES, left = count - k * LANES;
    const mask is_clear = vec_abs(r[k]) > splat(job->tally.small);
    positive |= bits_at(r[k] > splat(0), k);
    clear |= bits_at(is_clear, k);
    other_than_zero |= bits_at(r[k] != splat(0), k);
    job->loss[k % 2] += keep_where(is_clear, vec_max(r[k] * load_first(block->lo + at, left, 0),
                                                     r[k] * load_first(block->hi + at, left, 0)));
    store_first(job->tally.residual + at, left, r[k]);
    if (job->tally.fitted)
      store_first(job->tally.fitted + at, left, load_first(block->y + at, left, 0) - r[k]);
  }
  const uint64_t above = load_bits(block->above, i, vectors),
                 below = load_bits(block->below, i, vectors);
  job->ties |= ~other_than_zero & (above | below);
  return other_than_zero & (~clear | (positive & below) | (~positive & above));
}

KERNEL int screen_check(const tl_screen_block *block, tl_screen_tally *tally, int *suspects) {
  const int n = block->rows.count;
  sweep last;
  const double *start = sweep_leading(block, &last);
  checking job = {*block, *tally, start, &last, {splat(0), splat(0)}, 0};
  int count = 0, i = 0;
  for (; i + CHUNK_ROWS <= n; i += CHUNK_ROWS)
    count = append_lanes(check_chunk(&job, i, CHUNK, CHUNK_ROWS), i, suspects, count);
  for (; i < n; i += BYTE_ROWS)
    count = append_lanes(check_chunk(&job, i, BYTE_VECTORS, n - i), i, suspects, count);
  tally->loss += lane_sum(job.loss[0] + job.loss[1]);
  tally->tied |= job.ties != 0;
  return count;
}

const tl_screen_kernels KERNELS(screen) = {.fill_slopes = screen_fill_slopes,
                                           .count_within = screen_count_within,
                                           .classify = screen_classify,
                                           .check = screen_check};
