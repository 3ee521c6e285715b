#include "infer/scan.h"

#include "base/threads.h"
#include "infer/basis.h"
#include "kernel/dense.h"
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

int tl_list_tail(const tl_equations *equations, tl_range rows, int *list) {
  const double side = equations->tau > 0.5 ? 1 : -1;
  int count = 0;
  for (int i = rows.from; i < rows.from + rows.count; i++) {
    list[count] = i;
    count += side * equations->residuals[i] > 0;
  }
  return count;
}

static int list_near(const scanning *job, tl_range rows, const double *norms, int *list) {
  const double *residuals = job->equations->residuals, *weights = job->equations->design->weights;
  const tl_nearness nearness = job->nearness;
  int count = 0;
  for (int i = rows.from; i < rows.from + rows.count; i++) {
    const double norm = norms[i - rows.from],
                 remote = nearness.remote * tl_or_one(weights, i) * norm;
    list[count] = i;
    count += fabs(residuals[i]) <= norm * (remote > nearness.plain ? remote : nearness.plain);
  }
  return count;
}

static void keep_near(tl_context *worker, const scanning *job, tl_range rows, const double *norms) {
  const tl_white_design *design = job->equations->design;
  const int p = design->x.p, slice = rows.from / job->slice_rows;
  int list[BLOCK_ROWS] = {0};
  const int at = job->start[slice] + job->count[slice], count = list_near(job, rows, norms, list);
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

static void add_leverages(const tl_equations *equations, tl_range rows, const double *norms,
                          tl_leverages *total) {
  const tl_white_design *design = equations->design;
  const double far = TL_FAR_OUT * design->x.p / design->size;
  tl_leverages own = *total;
  for (int i = rows.from; i < rows.from + rows.count; i++) {
    const double root = norms[i - rows.from] * tl_or_one(design->weights, i),
                 leverage = root * root;
    const double square = tl_or_one(design->counts, i) * leverage * leverage;
    own.squares += square;
    if (leverage > far) own.far_squares += square;
    if (leverage > own.largest) own.largest = leverage;
    consider_remote(equations->residuals, i, root, &own);
  }
  *total = own;
}

static tl_leverages merge_leverages(const scanning *job) {
  tl_leverages total = {0};
  for (const tl_leverages *part = job->leverages; part < job->leverages + job->slices; part++) {
    total.squares += part->squares;
    total.far_squares += part->far_squares;
    total.largest = fmax(total.largest, part->largest);
    consider_remote(job->equations->residuals, part->remote, part->remote_root, &total);
  }
  return total;
}

static void add_tail(tl_context *worker, const scanning *job, tl_range rows, double *sum) {
  const tl_equations *equations = job->equations;
  const tl_white_design *design = equations->design;
  int list[BLOCK_ROWS] = {0};
  const int p = design->x.p, count = tl_list_tail(equations, rows, list);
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
  double norms[BLOCK_ROWS];
  tl_dense(worker)->product_lengths(&design->x, rows, &design->basis, norms);
  add_leverages(job->equations, rows, norms, job->leverages + rows.from / job->slice_rows);
  keep_near(worker, job, rows, norms);
  if (job->sums_tail) add_tail(worker, job, rows, sum);
}

/* As if every row had the root mean square of the norms, which most fall short of. */
static tl_status guess_count(tl_context *worker, void *data, int k) {
  (void)worker;
  const scanning *job = data;
  const tl_white_design *design = job->equations->design;
  const tl_range rows = tl_block(design->x.n, job->slice_rows, k);
  const double reach = 1.1 * job->nearness.plain * tl_usual_norm(design);
  int count = 0;
  for (int i = rows.from; i < rows.from + rows.count; i++)
    count += fabs(job->equations->residuals[i]) <= reach;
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
