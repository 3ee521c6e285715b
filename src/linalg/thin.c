#include "linalg/thin.h"

#include "kernel/dense.h"
#include "linalg/matrix.h"

enum { GROUP_ROWS = 64, LISTED_ROWS = 2048, SAMPLED_ROWS = 24, LEAST_THIN = 40, LEAST_ROWS = 512 };
/* An entry of a list costs about as much as this many of a dense column. */
enum { ENTRY_COST = 8 };

typedef struct {
  double value;
  int row, column;
} entry;

struct tl_thin {
  const tl_matrix *whole;
  tl_matrix thick;
  int *order; /* the thick columns, and then the thin */
  int room;   /* for those of a group */
  int *count; /* of each group's entries */
  entry *entries;
};

static void list_entries(tl_context *worker, const void *data, tl_range rows, double *unlisted) {
  const tl_thin *x = data;
  int list[LISTED_ROWS];
  for (int k = x->thick.p; k < x->whole->p; k++) {
    const int j = x->order[k];
    const double *column = x->whole->column[j];
    const int found = tl_dense(worker)->list_nonzeros(rows.count, column + rows.from, list);
    for (int m = 0; m < found; m++) {
      const int i = rows.from + list[m], group = i / GROUP_ROWS;
      if (x->count[group] == x->room) {
        *unlisted += 1;
        return;
      }
      x->entries[tl_offset(x->room, group) + (size_t)x->count[group]++] = (entry){column[i], i, j};
    }
  }
}

static int zeros_in_row(const tl_matrix *x, int row) {
  int zeros = 0;
  for (int j = 0; j < x->p; j++) zeros += x->column[j][row] == 0;
  return zeros;
}

/* Judges the columns by a few rows. Returns the entries of the thin ones in those. */
static int order_columns(tl_context *context, tl_thin *thin) {
  const tl_matrix *x = thin->whole;
  int thick = 0, last = x->p, entries = 0;
  for (int j = 0; j < x->p; j++) {
    int found = 0;
    for (int k = 0; k < SAMPLED_ROWS; k++)
      found += x->column[j][(int64_t)x->n * k / SAMPLED_ROWS] != 0;
    const bool is_thin = found * ENTRY_COST <= SAMPLED_ROWS;
    thin->order[is_thin ? --last : thick++] = j;
    if (is_thin) entries += found;
  }
  thin->thick = tl_matrix_columns(context, x, thin->order, thick);
  return entries;
}

tl_thin *tl_thin_new(tl_context *context, const tl_matrix *x) {
  if (x->n < LEAST_ROWS || x->p < LEAST_THIN || zeros_in_row(x, x->n / 2) < LEAST_THIN) return NULL;
  const tl_mark mark = tl_mark_now(context);
  tl_thin *thin = TL_NEW(context, tl_thin, 1);
  *thin = (tl_thin){.whole = x, .order = TL_NEW(context, int, x->p)};
  const int sampled = order_columns(context, thin), columns = x->p - thin->thick.p;
  if (columns >= LEAST_THIN && 2 * sampled * ENTRY_COST <= columns * SAMPLED_ROWS) {
    const int groups = tl_block_count(x->n, GROUP_ROWS);
    thin->room = GROUP_ROWS * (2 * sampled / SAMPLED_ROWS + 1);
    thin->count = TL_ZEROS(context, int, groups);
    thin->entries = TL_NEW(context, entry, tl_offset(thin->room, groups));
    double unlisted = 0;
    tl_run_pass(context, &(tl_pass){list_entries, thin, x->n, LISTED_ROWS, columns, 1}, &unlisted);
    if (unlisted == 0) return thin;
  }
  tl_release(context, mark);
  return NULL;
}

static tl_range groups_of(tl_range rows) {
  return (tl_range){rows.from / GROUP_ROWS, tl_block_count(rows.count, GROUP_ROWS)};
}

void tl_thin_combine(tl_context *worker, const tl_thin *x, tl_range rows, double alpha,
                     const double *coef, const double *start, double *out) {
  const double *thick_coef = tl_vector_rows(worker, coef, x->order, x->thick.p);
  tl_dense(worker)->combine(&x->thick, rows, alpha, thick_coef, start, out);
  const tl_range groups = groups_of(rows);
  for (int group = groups.from; group < groups.from + groups.count; group++) {
    const entry *first = x->entries + tl_offset(x->room, group);
    for (const entry *e = first, *end = first + x->count[group]; e < end; e++)
      out[e->row - rows.from] += alpha * coef[e->column] * e->value;
  }
}

void tl_thin_accumulate(tl_context *worker, const tl_thin *x, tl_range rows, const double *v,
                        double *sum) {
  double *thick_sum = TL_ZEROS(worker, double, x->thick.p);
  tl_dense(worker)->accumulate(&x->thick, rows, v, thick_sum);
  for (int k = 0; k < x->thick.p; k++) sum[x->order[k]] += thick_sum[k];
  const tl_range groups = groups_of(rows);
  for (int group = groups.from; group < groups.from + groups.count; group++) {
    const entry *first = x->entries + tl_offset(x->room, group);
    for (const entry *e = first, *end = first + x->count[group]; e < end; e++)
      sum[e->column] += v[e->row - rows.from] * e->value;
  }
}
