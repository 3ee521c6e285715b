#include "solver/split.h"

#include "base/threads.h"
#include "kernel/dense.h"
#include "linalg/matrix.h"
#include "solver/rounding.h"

#include <math.h>
#include <string.h>

enum { BLOCK = 2 * TL_BLOCK_ROWS };

/* One thread's scratch for a block of rows. */
typedef struct {
  double residual[BLOCK], lo[BLOCK], hi[BLOCK];
} __attribute__((aligned(64))) scratch;

/* One block, with its slopes. Those that all rows share are filled once. */
static tl_screen_block load_block(const tl_context *context, const tl_split *split, tl_range rows,
                                  bool first, scratch *space) {
  const tl_problem *problem = &split->whole->problem;
  if (first || !tl_rows_are_alike(&problem->slopes))
    tl_screen(context)->fill_slopes(&problem->slopes, rows, space->lo, space->hi);
  return (tl_screen_block){.x = &problem->x,
                           .rows = rows,
                           .y = problem->y + rows.from,
                           .lo = space->lo,
                           .hi = space->hi,
                           .above = split->above + rows.from / 8,
                           .below = split->below + rows.from / 8,
                           .scratch = space->residual};
}

/* Each slice copies its near rows into the kept matrix while they are in cache: after those of the
 * slice before if that is done, and else into its own `room` rows. It lists them all in `near`,
 * from its own first row on. */
typedef struct {
  tl_split *split;
  const double *coef;
  const tl_candidates *candidates;
  int slice_rows, slices, room, total, *near;
  int start[TL_MAX_SLICES], count[TL_MAX_SLICES];
  int next_free[TL_MAX_SLICES + 1]; /* atomic; 0 until the slice before is done */
  bool overflowed;
  double *pulls;
} splitting;

static tl_status split_slice(tl_context *worker, void *data, int index) {
  splitting *job = data;
  const tl_screening *whole = job->split->whole;
  const tl_matrix *x = &whole->problem.x;
  const double *response = whole->perturbed_y ? whole->perturbed_y : whole->problem.y;
  const double *known = job->candidates->residuals;
  const tl_range slice = tl_block(x->n, job->slice_rows, index);
  double *pull = job->pulls + tl_offset(tl_padded(x->p), index);
  scratch *space = TL_NEW(worker, scratch, 1);
  const int after = __atomic_load_n(job->next_free + index, __ATOMIC_ACQUIRE);
  const int start = after > 0 ? after : index * job->room, end = (index + 1) * job->room;
  int count = 0;
  for (int k = 0; k < tl_block_count(slice.count, BLOCK); k++) {
    const tl_range rows = tl_block_within(slice, BLOCK, k);
    tl_screen_block block = load_block(worker, job->split, rows, k == 0, space);
    block.y = (known ? known : response) + rows.from;
    block.coef = known ? NULL : job->coef;
    int *near = job->near + slice.from + count;
    const int found =
        tl_screen(worker)->classify(&block, job->candidates->band,
                                    whole->spread ? whole->spread + rows.from : NULL, pull, near);
    for (int m = 0; m < found; m++) near[m] += rows.from;
    if (start + count + found <= end)
      tl_dense(worker)->gather(&job->split->table, near, found, job->split->columns, start + count);
    count += found;
  }
  job->start[index] = start;
  job->count[index] = count;
  if (start + count <= end)
    __atomic_store_n(job->next_free + index + 1, start + count, __ATOMIC_RELEASE);
  return TL_OK;
}

enum { ROW_FIELDS = 6 };

/* The problem's arrays with an entry for each row, x aside. Any but the first may be NULL. */
static void find_row_fields(tl_screening *screening, const double **fields[ROW_FIELDS]) {
  tl_slopes *slopes = &screening->problem.slopes;
  const double **const all[ROW_FIELDS] = {&screening->problem.y, &slopes->row_lo,
                                          &slopes->row_hi,       &slopes->weight,
                                          &screening->spread,    &screening->perturbed_y};
  memcpy(fields, all, sizeof all);
}

static tl_matrix table_of(tl_context *context, tl_screening screening) {
  const tl_matrix *x = &screening.problem.x;
  const double **fields[ROW_FIELDS];
  const double **columns =
      tl_grow(context, x->column, (size_t)x->p, (size_t)x->p + ROW_FIELDS, sizeof *columns);
  int count = x->p;
  find_row_fields(&screening, fields);
  for (int k = 0; k < ROW_FIELDS; k++)
    if (*fields[k]) columns[count++] = *fields[k];
  return (tl_matrix){x->n, count, columns};
}

/* Describes the first `count` rows of `columns`. */
static void describe_kept(tl_split *split, int count) {
  tl_screening *kept = &split->kept;
  const double **fields[ROW_FIELDS];
  *kept = *split->whole;
  kept->problem.x = tl_matrix_of(split->columns, count, kept->problem.x.p);
  kept->problem.pull = split->pull;
  kept->is_part = true;
  kept->traits.tied_share = fmin(1, kept->traits.tied_share * split->table.n / tl_max(count, 1));
  find_row_fields(kept, fields);
  for (int k = 0, next = kept->problem.x.p; k < ROW_FIELDS; k++)
    if (*fields[k]) *fields[k] = split->columns[next++];
}

static void reserve(tl_context *context, tl_split *split, int capacity) {
  split->capacity = capacity;
  split->columns = tl_columns_new(context, capacity, split->table.p);
}

/* Closes the gaps between the slices' rows in one column, or copies it afresh if a slice ran out
 * of room. */
static tl_status join_column(tl_context *worker, void *data, int j) {
  const splitting *job = data;
  const tl_matrix *x = &job->split->table;
  double *const *column = job->split->columns + j;
  if (job->overflowed) {
    tl_dense(worker)->gather(&(tl_matrix){x->n, 1, x->column + j}, job->near, job->total, column,
                             0);
    return TL_OK;
  }
  for (int k = 1, at = job->count[0]; k < job->slices; at += job->count[k++])
    if (at != job->start[k])
      memmove(*column + at, *column + job->start[k], (size_t)job->count[k] * sizeof(double));
  return TL_OK;
}

static void join_slices(tl_context *context, splitting *job) {
  const int p = job->split->table.p;
  bool gaps = false;
  for (int k = 0, at = 0; k < job->slices; at += job->count[k++]) {
    job->overflowed |= job->start[k] + job->count[k] > (k + 1) * job->room;
    gaps |= job->start[k] != at;
    memmove(job->near + at, job->near + tl_offset(job->slice_rows, k),
            (size_t)job->count[k] * sizeof(int));
  }
  if (job->total > job->split->capacity) reserve(context, job->split, job->total + job->total / 8);
  if (gaps || job->overflowed) tl_parallel_for(context, p, 3.0 * job->total * p, join_column, job);
}

bool tl_split_rows(tl_context *context, const tl_screening *whole, const double *coef,
                   const tl_candidates *candidates, tl_split *out) {
  const tl_problem *problem = &whole->problem;
  const int n = problem->x.n, p = problem->x.p, bytes = tl_block_count(n, 8);
  *out = (tl_split){.whole = whole,
                    .table = table_of(context, *whole),
                    .origin = TL_NEW(context, int, n),
                    .above = TL_NEW(context, uint8_t, 2 * bytes),
                    .pull = TL_NEW(context, double, p)};
  out->below = out->above + bytes;
  splitting job = {out, coef, candidates, .slice_rows = tl_slice_rows(&problem->x),
                   .near = out->origin};
  const int slices = job.slices = tl_block_count(n, job.slice_rows);
  job.room = (int)(fmin(job.slice_rows, n) * fmin(0.75, 1.4 * candidates->rows / n)) + 32;
  job.pulls = TL_ZEROS(context, double, tl_offset(tl_padded(p), slices));
  reserve(context, out, slices * job.room);
  tl_parallel_for(context, slices, 2.0 * n * (p + 2), split_slice, &job);

  for (int j = 0; j < p; j++) out->pull[j] = problem->pull ? problem->pull[j] : 0;
  for (int k = 0; k < slices; k++) {
    job.total += job.count[k];
    tl_dense(context)->add_scaled(p, 1, job.pulls + tl_offset(tl_padded(p), k), out->pull);
  }
  if (job.total > 0.75 * n) return false;
  join_slices(context, &job);
  describe_kept(out, job.total);
  return true;
}

static bool has_bit(const uint8_t *bits, int i) { return bits[i / 8] >> (i % 8) & 1; }

typedef struct {
  const tl_split *split;
  tl_solution *out;
  tl_rounding rounding;
  int slice_rows, count[TL_MAX_SLICES], *misplaced;
  bool ties[TL_MAX_SLICES];
  double loss[TL_MAX_SLICES];
} checking;

/* Zeroes the residuals that are only rounding, and lists the rows truly on the wrong side. */
static int judge_block(const tl_context *context, const checking *job, const tl_screen_block *block,
                       tl_screen_tally *tally, int *rows) {
  const int suspects = tl_screen(context)->check(block, tally, rows);
  int count = 0;
  for (int k = 0; k < suspects; k++) {
    const int i = rows[k];
    const double r = tally->residual[i], cost = r * (r > 0 ? block->hi[i] : block->lo[i]);
    const bool above = has_bit(block->above, i), below = has_bit(block->below, i);
    if (tl_is_on_plane(&job->rounding, block->rows.from + i, r)) {
      if (fabs(r) > tally->small) tally->loss -= cost;
      tally->residual[i] = 0;
      if (tally->fitted) tally->fitted[i] = block->y[i];
      tally->tied |= above || below;
    } else if ((above && !(r > 0)) || (below && !(r < 0))) {
      rows[count++] = block->rows.from + i;
    } else if (!(fabs(r) > tally->small)) {
      tally->loss += cost;
    }
  }
  return count;
}

static tl_status check_slice(tl_context *worker, void *data, int index) {
  checking *job = data;
  const tl_solution *out = job->out;
  const tl_range slice = tl_block(job->split->whole->problem.x.n, job->slice_rows, index);
  scratch *space = TL_NEW(worker, scratch, 1);
  tl_screen_tally tally = {.small = job->rounding.ceiling};
  int count = 0;
  for (int k = 0; k < tl_block_count(slice.count, BLOCK); k++) {
    const tl_range rows = tl_block_within(slice, BLOCK, k);
    tl_screen_block block = load_block(worker, job->split, rows, k == 0, space);
    block.coef = out->coef;
    tally.residual = out->residuals ? out->residuals + rows.from : space->residual;
    tally.fitted = out->fitted ? out->fitted + rows.from : NULL;
    count += judge_block(worker, job, &block, &tally, job->misplaced + slice.from + count);
  }
  job->count[index] = count;
  job->ties[index] = tally.tied;
  job->loss[index] = tally.loss;
  return TL_OK;
}

tl_misplaced tl_split_check(tl_context *context, const tl_split *split, tl_solution *out) {
  const tl_problem *problem = &split->whole->problem;
  const int n = problem->x.n;
  checking job = {split, out, tl_rounding_at(problem, out->coef, tl_response_spread(problem->y, n)),
                  tl_slice_rows(&problem->x), .misplaced = TL_NEW(context, int, n)};
  const int slices = tl_block_count(n, job.slice_rows);
  tl_parallel_for(context, slices, n * (problem->x.p + 6.0), check_slice, &job);
  tl_misplaced found = {.rows = job.misplaced};
  out->loss = 0;
  for (int k = 0; k < slices; k++) {
    memmove(found.rows + found.count, found.rows + tl_offset(job.slice_rows, k),
            (size_t)job.count[k] * sizeof(int));
    found.count += job.count[k];
    found.ties |= job.ties[k];
    out->loss += job.loss[k];
  }
  return found;
}

static double dual_set_aside(const tl_split *split, int row) {
  const tl_slopes *slopes = &split->whole->problem.slopes;
  const double by_side[] = {tl_slope_lo(slopes, row), tl_slope_hi(slopes, row)};
  return by_side[has_bit(split->above, row)]; /* a branch would be mispredicted */
}

void tl_split_restore(tl_context *context, tl_split *split, const int *rows, int count) {
  const tl_matrix *x = &split->whole->problem.x, old = split->kept.problem.x;
  if (old.n + count > split->capacity) {
    reserve(context, split, (int)fmin(x->n, 1.25 * (old.n + count)));
    for (int j = 0; j < split->table.p; j++)
      memcpy(split->columns[j], old.column[j], (size_t)old.n * sizeof(double));
  }
  tl_dense(context)->gather(&split->table, rows, count, split->columns, old.n);
  for (int k = 0; k < count; k++) {
    const int row = split->origin[old.n + k] = rows[k];
    const double dual = dual_set_aside(split, row);
    for (int j = 0; j < x->p; j++) split->pull[j] -= dual * split->columns[j][old.n + k];
    split->above[row / 8] &= (uint8_t) ~(1 << (row % 8));
    split->below[row / 8] &= (uint8_t) ~(1 << (row % 8));
  }
  describe_kept(split, old.n + count);
}

tl_problem tl_split_summary(tl_context *context, const tl_split *split) {
  const tl_problem *whole = &split->whole->problem, *kept = &split->kept.problem;
  const int p = whole->x.p;
  double constant = 0, kinks = 0;
  for (int i = 0; i < whole->x.n; i++)
    constant += tl_is_set_aside(split, i) * dual_set_aside(split, i) * whole->y[i];
  /* The kept rows balance the pull, so this scale gives the row about their length. */
  for (int i = 0; i < kept->x.n; i++)
    kinks += tl_slope_hi(&kept->slopes, i) - tl_slope_lo(&kept->slopes, i);
  const double scale = kinks > 0 ? kinks : 1;
  double *row = TL_NEW(context, double, p + 1);
  for (int j = 0; j <= p; j++) row[j] = (j < p ? split->pull[j] : constant) / scale;
  return (tl_problem){tl_matrix_view(context, row, 1, p), row + p, {.hi = scale}, NULL};
}

void tl_split_finish(const tl_split *split, const tl_solution *inner, bool ties, tl_solution *out) {
  const tl_problem *problem = &split->whole->problem;
  /* Rows set aside that lie on the plane may rule out the other optima of the kept rows. */
  out->unique = inner->unique == TL_UNIQUE_NO && ties ? TL_UNIQUE_UNKNOWN : inner->unique;
  for (int j = 0; j < problem->x.p; j++) {
    const int row = split->origin[inner->basis[j]];
    if (out->basis) out->basis[j] = row;
    if (out->residuals) out->residuals[row] = 0;
    if (out->fitted) out->fitted[row] = problem->y[row];
  }
  if (!out->dual) return;
  for (int i = 0; i < problem->x.n; i++) out->dual[i] = dual_set_aside(split, i);
  for (int k = 0; k < split->kept.problem.x.n; k++) out->dual[split->origin[k]] = inner->dual[k];
}
