#include "sparse/gram.h"

#include "base/threads.h"
#include "kernel/dense.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { TASKS = 16, POLL_EVERY = 256, SHORT_ROW = 6, LONG_RUN = 8, WIDEST_BLOCK = 8 };

/* A scattered multiply-add costs several of those in a vector loop. */
static const double SCATTER_COST = 6;

/* Numbering ----------------------------------------------------------------------------------- */

static int compare_keys(const void *a, const void *b) {
  const int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
  return (left > right) - (left < right);
}

/* Takes columns in the order of the keys' low halves. One that shares a row with another already
 * taken must have the same rows, and joins its block. Puts those taken at the end of `order`, and
 * returns how many are left. */
static int take_blocks(tl_context *context, const tl_compressed *columns, const int64_t *keys,
                       int *order) {
  const tl_mark mark = tl_mark_now(context);
  int *owner = TL_ZEROS(context, int, columns->length); /* from 1 */
  int *size = TL_ZEROS(context, int, columns->lines), left = 0, taken = columns->lines;
  for (int k = 0; k < columns->lines; k++) {
    const int j = (int)(keys[k] & INT_MAX), end = columns->start[j + 1];
    int e = columns->start[j];
    while (e < end && !owner[columns->index[e]]) e++;
    const int first = e < end ? owner[columns->index[e]] - 1 : j;
    const bool joins = size[first] < WIDEST_BLOCK && tl_lines_match(columns, j, first);
    order[joins ? --taken : left++] = j;
    size[first] += joins;
    if (first == j)
      for (e = columns->start[j]; e < end; e++) owner[columns->index[e]] = j + 1;
  }
  tl_release(context, mark);
  return left;
}

/* The better of two greedy choices: the columns as given, and the shortest first. */
static int number_columns(tl_context *context, const tl_compressed *columns, int *order) {
  const int p = columns->lines;
  const tl_mark mark = tl_mark_now(context);
  int64_t *keys = TL_NEW(context, int64_t, p);
  int *other = TL_NEW(context, int, p);
  for (int j = 0; j < p; j++) keys[j] = (int64_t)tl_line_count(columns, j) << 32 | j;
  const int core = take_blocks(context, columns, keys, order);
  qsort(keys, (size_t)p, sizeof *keys, compare_keys);
  const int other_core = take_blocks(context, columns, keys, other);
  if (other_core < core) memcpy(order, other, (size_t)p * sizeof *order);
  tl_release(context, mark);
  return tl_min(core, other_core);
}

/* The pattern --------------------------------------------------------------------------------- */

/* Lists the columns from j on that share a row with column j, and returns how many they are. */
static int later_neighbours(const tl_sparse_gram *gram, int j, int *seen_by, int *list) {
  const tl_compressed *rows = &gram->rows, *columns = &gram->columns;
  int count = 0;
  list[count++] = j;
  const int from = columns->start[gram->order[j]], end = columns->start[gram->order[j] + 1];
  /* All the rows of a block have the same later columns. */
  for (int e = from; e < (j < gram->core ? end : tl_min(end, from + 1)); e++) {
    const int i = columns->index[e];
    for (int f = rows->start[i + 1] - 1; rows->index[f] > j; f--) {
      const int k = rows->index[f];
      list[count] = k;
      count += seen_by[k] != j + 1;
      seen_by[k] = j + 1;
    }
  }
  return count;
}

static tl_compressed upper_pattern(tl_context *context, const tl_sparse_gram *gram) {
  const int p = gram->columns.lines;
  size_t room = (size_t)gram->rows.start[gram->rows.lines] + 2 * (size_t)p + 1;
  tl_compressed lower = {p, p, TL_ZEROS(context, int, p + 1), TL_NEW(context, int, room), NULL};
  int *seen_by = TL_ZEROS(context, int, p);
  for (int j = 0; j < p; j++) {
    const int used = lower.start[j];
    if (used > INT_MAX - p) tl_escape(context, TL_NO_MEMORY);
    if ((size_t)used + (size_t)p + 1 > room) {
      room *= 2;
      lower.index = memcpy(TL_NEW(context, int, room), lower.index, (size_t)used * sizeof(int));
    }
    lower.start[j + 1] = used + later_neighbours(gram, j, seen_by, lower.index + used);
    if (j % POLL_EVERY == 0) tl_poll(context);
  }
  tl_compressed upper = tl_compressed_transpose(context, &lower, NULL);
  upper.value = TL_NEW(context, double, upper.start[p]);
  return upper;
}

/* Gathering a column's rows misses the cache on each; this table is read straight through. */
static tl_compressed row_products(tl_context *context, const tl_sparse_gram *gram, int room) {
  const tl_compressed *rows = &gram->rows, *columns = &gram->columns, *upper = &gram->upper;
  int *row = TL_NEW(context, int, room), *target = TL_NEW(context, int, room), count = 0;
  double *value = rows->value ? TL_NEW(context, double, room) : NULL;
  int *place = TL_NEW(context, int, upper->lines);
  for (int j = 0; j < upper->lines; j++) {
    for (int e = upper->start[j]; e < upper->start[j + 1]; e++) place[upper->index[e]] = e;
    for (int e = columns->start[gram->order[j]]; e < columns->start[gram->order[j] + 1]; e++) {
      const int i = columns->index[e];
      for (int f = rows->start[i]; f < rows->start[i + 1] && rows->index[f] <= j; f++, count++) {
        row[count] = i;
        target[count] = place[rows->index[f]];
        if (value) value[count] = columns->value[e] * rows->value[f];
      }
    }
  }
  return tl_compress_columns(
      context, &(tl_entries){upper->start[upper->lines], rows->lines, count, target, row, value});
}

tl_sparse_gram tl_sparse_gram_new(tl_context *context, const tl_entries *z) {
  tl_sparse_gram gram = {.columns = tl_compress_columns(context, z),
                         .order = TL_NEW(context, int, z->p)};
  gram.core = number_columns(context, &gram.columns, gram.order);
  return gram;
}

void tl_sparse_gram_analyse(tl_context *context, tl_sparse_gram *gram) {
  gram->rows = tl_compressed_transpose(context, &gram->columns, gram->order);
  gram->upper = upper_pattern(context, gram);
  double pairs = 0;
  for (int i = 0; i < gram->rows.lines; i++)
    pairs += (double)tl_line_count(&gram->rows, i) * tl_line_count(&gram->rows, i);
  gram->work = SCATTER_COST * pairs / 2;
  if (pairs <= (double)SHORT_ROW * gram->rows.start[gram->rows.lines] && pairs < INT_MAX)
    gram->products = row_products(context, gram, (int)pairs);
}

/* The values ---------------------------------------------------------------------------------- */

typedef struct {
  const tl_sparse_gram *gram;
  const double *weight;
  int first[TASKS + 1];
} filling;

static void fill_column(const tl_context *context, const filling *job, int j, double *sum) {
  const tl_compressed rows = job->gram->rows, columns = job->gram->columns;
  const tl_compressed *upper = &job->gram->upper;
  const int original = job->gram->order[j];
  for (int e = columns.start[original]; e < columns.start[original + 1]; e++) {
    const int i = columns.index[e];
    const double scale = job->weight[i] * tl_compressed_value(&columns, e);
    const int from = rows.start[i], run = j + 1 - rows.index[from];
    /* The rows of a dense block have no gaps, and so need no scattering. */
    if (run >= LONG_RUN && rows.value && run <= rows.start[i + 1] - from &&
        rows.index[from + run - 1] == j)
      tl_dense(context)->add_scaled(run, scale, rows.value + from, sum + rows.index[from]);
    else
      for (int f = from; f < rows.start[i + 1] && rows.index[f] <= j; f++)
        sum[rows.index[f]] += scale * tl_compressed_value(&rows, f);
  }
  for (int e = upper->start[j]; e < upper->start[j + 1]; e++) {
    upper->value[e] = sum[upper->index[e]];
    sum[upper->index[e]] = 0;
  }
}

static tl_status fill_columns(tl_context *worker, void *data, int index) {
  const filling *job = data;
  double *sum = TL_ZEROS(worker, double, job->first[index + 1]);
  for (int j = job->first[index]; j < job->first[index + 1]; j++) fill_column(worker, job, j, sum);
  return TL_OK;
}

static void fill_by_columns(tl_context *context, const tl_sparse_gram *gram, const double *weight) {
  const tl_compressed *columns = &gram->columns;
  const int p = columns->lines;
  filling job = {gram, weight, {0}};
  double entries = 0;
  for (int task = 1, j = 0; task < TASKS; task++) {
    while (j < p && entries * TASKS < (double)columns->start[p] * task)
      entries += tl_line_count(columns, gram->order[j++]);
    job.first[task] = j;
  }
  job.first[TASKS] = p;
  tl_parallel_for(context, TASKS, gram->work, fill_columns, &job);
}

void tl_sparse_gram_fill(tl_context *context, const tl_sparse_gram *gram, const double *weight) {
  const tl_compressed *products = &gram->products;
  if (products->lines == 0) {
    fill_by_columns(context, gram, weight);
    return;
  }
  memset(gram->upper.value, 0, (size_t)products->length * sizeof(double));
  tl_compressed_accumulate(products, (tl_range){0, products->lines}, weight, gram->upper.value);
}

void tl_entries_gram(tl_context *context, const tl_entries *z, const double *weight, double *out) {
  tl_sparse_gram gram = tl_sparse_gram_new(context, z);
  tl_sparse_gram_analyse(context, &gram);
  tl_sparse_gram_fill(context, &gram, weight);
  memset(out, 0, tl_offset(z->p, z->p) * sizeof *out);
  for (int j = 0; j < z->p; j++) {
    for (int e = gram.upper.start[j]; e < gram.upper.start[j + 1]; e++) {
      const int a = gram.order[j], b = gram.order[gram.upper.index[e]];
      out[tl_offset(z->p, a) + (size_t)b] = out[tl_offset(z->p, b) + (size_t)a] =
          gram.upper.value[e];
    }
  }
}
