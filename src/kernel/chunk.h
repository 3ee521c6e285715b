/* A few vectors of rows, held in registers while the columns pass. */
#ifndef TL_KERNEL_CHUNK_H
#define TL_KERNEL_CHUNK_H

#include "kernel/vector.h"

/* A sweep reads as many columns together as the prefetcher can follow. */
enum { CHUNK = 8, CHUNK_ROWS = CHUNK * LANES, STREAMS = 10 };

typedef struct {
  int width;
  const double *column[STREAMS];
  double factor[STREAMS];
} sweep;

/* The columns are shared evenly among as few sweeps as can take them. */
INLINE int sweep_width(int columns_left) {
  return columns_left <= STREAMS
             ? columns_left
             : tl_block_count(columns_left, tl_block_count(columns_left, STREAMS));
}

/* `coef` may be NULL for zeros. */
INLINE void aim_sweep(const tl_matrix *x, tl_range columns, int row, double alpha,
                      const double *coef, sweep *out) {
  out->width = columns.count;
  for (int j = 0; j < columns.count; j++) {
    out->column[j] = x->column[columns.from + j] + row;
    out->factor[j] = coef ? alpha * coef[columns.from + j] : 0;
  }
}

/* sum = start + the sweep's first `width` terms, for `vectors` vectors from row i, of which `count`
 * rows exist. `start` may be NULL for zeros. */
INLINE void sum_chunk(const sweep *terms, int width, const double *start, int i, int vectors,
                      int count, vec *sum) {
  UNROLL
  for (int k = 0; k < vectors; k++)
    sum[k] = start ? load_first(start + i + k * LANES, count - k * LANES, 0) : splat(0);
  for (int j = 0; j < width; j++) {
    const double *column = terms->column[j] + i;
    UNROLL
    for (int k = 0; k < vectors; k++)
      sum[k] += terms->factor[j] * load_first(column + k * LANES, count - k * LANES, 0);
  }
}

#endif
