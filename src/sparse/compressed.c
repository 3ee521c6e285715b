#include "sparse/compressed.h"

#include <string.h>

bool tl_lines_match(const tl_compressed *a, int j, int k) {
  const int count = tl_line_count(a, j);
  return count == tl_line_count(a, k) &&
         memcmp(a->index + a->start[j], a->index + a->start[k], (size_t)count * sizeof(int)) == 0;
}

void tl_entries_multiply(const tl_entries *z, const double *v, double *out) {
  for (int i = 0; i < z->n; i++) out[i] = 0;
  for (int e = 0; e < z->count; e++)
    out[z->row[e]] += (z->value ? z->value[e] : 1) * v[z->column[e]];
}

/* Room for `count` entries whose lines are `line`. Leaves start[k + 1] at the beginning of line k,
 * so that filling the lines brings every start to its place. */
static tl_compressed with_room(tl_context *context, int lines, int length, const int *line,
                               int count, bool has_values) {
  tl_compressed a = {lines, length, TL_ZEROS(context, int, (size_t)lines + 2),
                     TL_NEW(context, int, count),
                     has_values ? TL_NEW(context, double, count) : NULL};
  for (int e = 0; e < count; e++) a.start[line[e] + 2]++;
  for (int k = 0; k < lines; k++) a.start[k + 2] += a.start[k + 1];
  return a;
}

static inline void append(tl_compressed *a, int line, int index, const double *values, int entry) {
  const int to = a->start[line + 1]++;
  a->index[to] = index;
  if (values) a->value[to] = values[entry];
}

tl_compressed tl_compress_columns(tl_context *context, const tl_entries *entries) {
  tl_compressed a = with_room(context, entries->p, entries->n, entries->column, entries->count,
                              entries->value != NULL);
  for (int e = 0; e < entries->count; e++)
    append(&a, entries->column[e], entries->row[e], entries->value, e);
  return a;
}

tl_compressed tl_compressed_transpose(tl_context *context, const tl_compressed *a,
                                      const int *order) {
  tl_compressed t =
      with_room(context, a->length, a->lines, a->index, a->start[a->lines], a->value != NULL);
  for (int k = 0; k < a->lines; k++) {
    const int line = order ? order[k] : k;
    for (int e = a->start[line]; e < a->start[line + 1]; e++)
      append(&t, a->index[e], k, a->value, e);
  }
  return t;
}

void tl_compressed_multiply(const tl_compressed *a, tl_range rows, const double *v, double *out) {
  const int *start = a->start + rows.from, *index = a->index;
  const double *value = a->value;
  for (int k = 0, e = start[0]; k < rows.count; k++) {
    const int end = start[k + 1];
    double sum = 0;
    if (value)
      for (; e < end; e++) sum += value[e] * v[index[e]];
    else
      for (; e < end; e++) sum += v[index[e]];
    out[k] = sum;
  }
}

void tl_compressed_accumulate(const tl_compressed *a, tl_range rows, const double *v, double *sum) {
  const int *start = a->start + rows.from, *index = a->index;
  const double *value = a->value;
  for (int k = 0, e = start[0]; k < rows.count; k++) {
    const int end = start[k + 1];
    const double scale = v[k];
    if (value)
      for (; e < end; e++) sum[index[e]] += value[e] * scale;
    else
      for (; e < end; e++) sum[index[e]] += scale;
  }
}
