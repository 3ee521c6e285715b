/* One pass over the rows, in threads. The rows are cut into slices, a task each, and those into
 * blocks that fit the cache. The cuts depend on the sizes alone, and the slices' sums are added in
 * order, so a pass gives the same result at any thread count. */
#ifndef TL_LINALG_PASS_H
#define TL_LINALG_PASS_H

#include "base/context.h"

/* TL_BLOCK_ROWS: rows whose vectors stay in the nearest cache. */
enum { TL_BLOCK_ROWS = 512, TL_MAX_SLICES = 32 };

/* Handles one block, adding into `sum`. What it allocates is freed after it. */
typedef void (*tl_pass_step)(tl_context *worker, const void *data, tl_range rows, double *sum);

typedef struct {
  tl_pass_step step;
  const void *data;
  int n, block_rows;
  double work_per_row; /* in multiply-adds that read memory */
  size_t sum_length;
} tl_pass;

/* Adds the steps' sums to `sum`, which is NULL if the pass has none. */
void tl_run_pass(tl_context *context, const tl_pass *pass, double *sum);

/* The rows in each slice of that pass. One thread takes a slice's blocks, in order. */
int tl_pass_slice_rows(const tl_pass *pass);

/* The same for a loop of one's own over the rows of `x`: a multiple of 64. */
int tl_slice_rows(const tl_matrix *x);

/* Block `index` of a slice. */
static inline tl_range tl_block_within(tl_range slice, int size, int index) {
  const tl_range rows = tl_block(slice.count, size, index);
  return (tl_range){slice.from + rows.from, rows.count};
}

#endif
