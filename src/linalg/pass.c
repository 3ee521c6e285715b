#include "linalg/pass.h"

#include "base/threads.h"

enum {
  SLICE_WORK = 1 << 13,      /* k slices need k times this much work each */
  SUM_COST = 32,             /* of clearing and adding one entry of a slice's sums, on one thread */
  SLICE_UNIT = 64,           /* rows */
  PARTIAL_ENTRIES = 1 << 22, /* room for the slices' sums */
  WORK_BETWEEN_POLLS = 1 << 22
};

/* Equal slices. Each must repay its task, and the clearing and adding of its sums. */
static int slice_rows(int n, double work_per_row, size_t sum_length) {
  const size_t room = PARTIAL_ENTRIES / (sum_length + 1) + 2;
  int slices = 1;
  for (int more = 2; more <= TL_MAX_SLICES; more *= 2)
    if (more * (more * SLICE_WORK + SUM_COST * (double)sum_length) <= work_per_row * n &&
        (size_t)more <= room && more * SLICE_UNIT <= n)
      slices = more;
  return tl_max(1, tl_block_count(tl_block_count(n, slices), SLICE_UNIT)) * SLICE_UNIT;
}

int tl_slice_rows(const tl_matrix *x) { return slice_rows(x->n, x->p, 0); }

int tl_pass_slice_rows(const tl_pass *pass) {
  return slice_rows(pass->n, pass->work_per_row, pass->sum_length);
}

static void run_rows(tl_context *context, const tl_pass *pass, tl_range slice, double *sum) {
  const tl_mark mark = tl_mark_now(context);
  double work = 0;
  for (int done = 0, count; done < slice.count; done += count) {
    count = tl_min(pass->block_rows, slice.count - done);
    pass->step(context, pass->data, (tl_range){slice.from + done, count}, sum);
    tl_release(context, mark);
    work += pass->work_per_row * pass->block_rows;
    if (work < WORK_BETWEEN_POLLS) continue;
    tl_poll(context);
    work = 0;
  }
}

typedef struct {
  const tl_pass *pass;
  int slice_rows;
  size_t stride; /* between the slices' sums, which share no cache line */
  double *sums;
} slicing;

static tl_status run_slice(tl_context *worker, void *data, int index) {
  const slicing *job = data;
  run_rows(worker, job->pass, tl_block(job->pass->n, job->slice_rows, index),
           job->sums + job->stride * (size_t)index);
  return TL_OK;
}

void tl_run_pass(tl_context *context, const tl_pass *pass, double *sum) {
  const double work = pass->work_per_row * pass->n;
  if (work < 4 * SLICE_WORK) {
    run_rows(context, pass, (tl_range){0, pass->n}, sum);
    return;
  }
  slicing job = {pass, tl_pass_slice_rows(pass), (pass->sum_length + 7) / 8 * 8, NULL};
  const int slices = tl_block_count(pass->n, job.slice_rows);
  const tl_mark mark = tl_mark_now(context);
  job.sums = tl_allocate_zeros(context, (size_t)slices, job.stride * sizeof *sum);
  tl_parallel_for(context, slices, work, run_slice, &job);
  for (int slice = 0; slice < slices; slice++) {
    const double *partial = job.sums + job.stride * (size_t)slice;
    for (size_t k = 0; k < pass->sum_length; k++) sum[k] += partial[k];
  }
  tl_release(context, mark);
}
