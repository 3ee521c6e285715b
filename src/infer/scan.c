#include "infer/scan.h"

#include "base/threads.h"
#include "infer/basis.h"
#include "kernel/dense.h"
#include "kernel/screen.h"
#include "linalg/matrix.h"

#include <math.h>
#include <string.h>

enum { BLOCK_ROWS = 576, SPARE_ROWS = 512, TALL = 200 /* rows for each column */ };

/* How many rows are near is known only afterwards. So each slice of the pass copies its own into
 * the room from `start[k]` to `start[k + 1]`, and counts on if that fills. */
typedef struct {
  const tl_equations *equations;
  tl_nearness nearness;
  bool sums_tail, whitens_tail; /* ...row by row, rather than once it is summed */
  int slice_rows, slices, *start, *count;
  tl_leverages *leverages; /* of each slice */
  double **z;              /* with the norms and the residuals as last columns */
  int *rows;
} scanning;

int tl_list_tail(tl_context *context, const tl_equations *equations, tl_range rows, int *list) {
  return tl_leverage(context)->list_side(rows, equations->residuals + rows.from,
                                         equations->tau > 0.5 ? 1 : -1, list);
}

static void keep_near(tl_context *worker, const scanning *job, tl_range rows, const double *norms,
                      const double *roots) {
  const tl_white_design *design = job->equations->design;
  const int p = design->x.p, slice = rows.from / job->slice_rows;
  int list[BLOCK_ROWS] = {0};
  const int at = job->start[slice] + job->count[slice];
  const int count = tl_leverage(worker)->list_near(rows, job->equations->residuals + rows.from,
                                                   norms, roots, job->nearness, list);
  job->count[slice] += count;
  if (at + count > job->start[slice + 1]) return;
  double **to = TL_NEW(worker, double *, p);
  for (int j = 0; j < p; j++) to[j] = job->z[j] + at;
  tl_basis_block(worker, &design->x, &design->basis, list, count, to);
  for (int k = 0; k < count; k++) {
    job->rows[at + k] = list[k];
    job->z[p][at + k] = norms[list[k] - rows.from];
    job->z[p + 1][at + k] = job->equations->residuals[list[k]];
  }
}

static inline void consider_remote(const double *residuals, int row, double root,
                                   tl_leverages *so_far) {
  if (root < (1 - 1e-8) * so_far->remote_root || root > 1 - 1e-9) return;
  if (root > (1 + 1e-8) * so_far->remote_root ||
      fabs(residuals[row]) < fabs(residuals[so_far->remote])) {
    so_far->remote = row;
    so_far->remote_root = root;
  }
}

static void add_sums(tl_leverage_sums *total, tl_leverage_sums part) {
  total->squares += part.squares;
  total->far_squares += part.far_squares;
  total->largest = fmax(total->largest, part.largest);
}

static void add_leverages(tl_context *worker, const tl_equations *equations, tl_range rows,
                          const double *roots, tl_leverages *total) {
  const tl_white_design *design = equations->design;
  const tl_leverage_sums sums = tl_leverage(worker)->sum_leverages(
      rows.count, roots, design->counts ? design->counts + rows.from : NULL,
      TL_FAR_OUT * design->x.p / design->size);
  add_sums(&total->sums, sums);
  if (sqrt(sums.largest) < 0.999 * total->remote_root) return;
  for (int k = 0; k < rows.count; k++)
    consider_remote(equations->residuals, rows.from + k, roots[k], total);
}

static tl_leverages merge_leverages(const scanning *job) {
  tl_leverages total = {0};
  for (const tl_leverages *part = job->leverages; part < job->leverages + job->slices; part++) {
    add_sums(&total.sums, part->sums);
    consider_remote(job->equations->residuals, part->remote, part->remote_root, &total);
  }
  return total;
}

static void add_tail(tl_context *worker, const scanning *job, tl_range rows, double *sum) {
  const tl_equations *equations = job->equations;
  const tl_white_design *design = equations->design;
  int list[BLOCK_ROWS] = {0};
  const int p = design->x.p, count = tl_list_tail(worker, equations, rows, list);
  double **z = tl_columns_new(worker, count, p);
  double *squares = design->mass ? TL_NEW(worker, double, count) : NULL;
  for (int k = 0; squares && k < count; k++) squares[k] = tl_squared_weight(design, list[k]);
  if (job->whitens_tail)
    tl_basis_block(worker, &design->x, &design->basis, list, count, z);
  else
    tl_dense(worker)->gather(&design->x, list, count, z, 0);
  const tl_matrix tail = tl_matrix_of(z, count, p);
  tl_dense(worker)->gram(&tail, (tl_range){0, count}, squares, sum);
}

static void scan_block(tl_context *worker, const void *data, tl_range rows, double *sum) {
  const scanning *job = data;
  const tl_white_design *design = job->equations->design;
  double norms[BLOCK_ROWS], weighted[BLOCK_ROWS];
  tl_dense(worker)->product_lengths(&design->x, rows, &design->basis, norms);
  if (design->weights)
    tl_dense(worker)->multiply_each(rows.count, norms, design->weights + rows.from, weighted);
  const double *roots = design->weights ? weighted : norms;
  add_leverages(worker, job->equations, rows, roots, job->leverages + rows.from / job->slice_rows);
  keep_near(worker, job, rows, norms, roots);
  if (job->sums_tail) add_tail(worker, job, rows, sum);
}

/* As if every row had the root mean square of the norms, which most fall short of. */
static tl_status guess_count(tl_context *worker, void *data, int k) {
  const scanning *job = data;
  const tl_white_design *design = job->equations->design;
  const tl_range rows = tl_block(design->x.n, job->slice_rows, k);
  const tl_residuals slice = {.n = rows.count, .residual = job->equations->residuals + rows.from};
  const tl_band band = {.width = 1.1 * job->nearness.plain * tl_usual_norm(design)};
  const int count = (int)tl_screen(worker)->count_within(&slice, band);
  job->count[k] = count + tl_min(SPARE_ROWS, rows.count - count);
  return TL_OK;
}

/* Runs the pass with the room that `count` asks for. False if that was too little. */
static bool try_scan(tl_context *context, const tl_pass *pass, scanning *job, double *tail) {
  for (int k = 0; k < job->slices; k++) {
    job->start[k + 1] = job->start[k] + job->count[k];
    job->count[k] = 0;
    job->leverages[k] = (tl_leverages){0};
  }
  job->rows = TL_NEW(context, int, job->start[job->slices]);
  job->z = tl_columns_new(context, job->start[job->slices], job->equations->design->x.p + 2);
  if (tail) memset(tail, 0, pass->sum_length * sizeof *tail);
  tl_run_pass(context, pass, tail);
  for (int k = 0; k < job->slices; k++)
    if (job->count[k] > job->start[k + 1] - job->start[k]) return false;
  return true;
}

static int close_gaps(const scanning *job, void *entries, size_t size) {
  char *first = entries;
  int used = job->count[0];
  for (int k = 1; k < job->slices; used += job->count[k++])
    memmove(first + size * (size_t)used, first + size * (size_t)job->start[k],
            size * (size_t)job->count[k]);
  return used;
}

static tl_status close_column(tl_context *worker, void *data, int j) {
  (void)worker;
  const scanning *job = data;
  close_gaps(job, job->z[j], sizeof(double));
  return TL_OK;
}

tl_scan tl_scan_rows(tl_context *context, const tl_equations *equations, tl_nearness nearness,
                     double *tail) {
  const int n = equations->design->x.n, p = equations->design->x.p;
  int start[TL_MAX_SLICES + 1] = {0}, count[TL_MAX_SLICES] = {0};
  tl_leverages leverages[TL_MAX_SLICES];
  const tl_matrix *basis = &equations->design->basis;
  const bool whitens_tail = tail && (n < TALL * p || !tl_basis_is_mild(context, basis));
  scanning job = {equations,      nearness,       tail != NULL,          whitens_tail,
                  .start = start, .count = count, .leverages = leverages};
  const tl_pass pass = {
      scan_block, &job, n, BLOCK_ROWS, p * (2 + 0.2 * p), tail ? tl_offset(p, p) : 0};
  job.slice_rows = tl_pass_slice_rows(&pass);
  job.slices = tl_block_count(n, job.slice_rows);
  tl_parallel_for(context, job.slices, n, guess_count, &job);
  const tl_mark mark = tl_mark_now(context);
  while (!try_scan(context, &pass, &job, tail)) tl_release(context, mark);
  if (tail) tl_mirror_upper(p, tail);
  if (tail && !whitens_tail) tl_basis_transform(context, basis, tail);
  const int total = close_gaps(&job, job.rows, sizeof(int));
  tl_parallel_for(context, p + 2, (double)p * (total - count[0]), close_column, &job);
  tl_scan out = {total,
                 job.rows,
                 tl_matrix_of(job.z, total, p),
                 job.z[p],
                 job.z[p + 1],
                 .zeros = TL_NEW(context, int, total),
                 .leverages = merge_leverages(&job)};
  for (int k = 0; k < total; k++)
    if (out.residuals[k] == 0) out.zeros[out.zero_count++] = out.rows[k];
  return out;
}
