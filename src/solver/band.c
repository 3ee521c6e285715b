#include "solver/band.h"

#include "linalg/select.h"

#include <math.h>

/* Sampled rows that should fall inside the band: enough to size it within a sixth or so. */
static const double INSIDE = 36;
/* Rows to hold for each coefficient, however few rows bear on it. */
static const double ROWS_PER_COEFFICIENT = 4;

static double distance(const tl_residuals *rows, int i, double boost) {
  if (!rows->spread) return fabs(rows->residual[i]);
  const double spread = rows->spread[i];
  return spread > 0 ? fabs(rows->residual[i]) / (spread * (1 + boost * spread)) : INFINITY;
}

/* Systematic sampling, in which every row that is stood for has the same chance. */
static int sample_distances(const tl_residuals *rows, double total, double boost, int size,
                            double *out) {
  const double gap = total / size;
  if (!rows->inflation) {
    for (int k = 0; k < size; k++) out[k] = distance(rows, (int)((k + 0.5) * gap), boost);
    return size;
  }
  int count = 0;
  double room = gap / 2;
  for (int i = 0; i < rows->n; i++)
    for (room -= rows->inflation[i]; room < 0 && count < size; room += gap)
      out[count++] = distance(rows, i, boost);
  return count;
}

tl_band tl_band_holding(tl_context *context, const tl_residuals *rows, double wanted) {
  double total = rows->inflation ? 0 : rows->n;
  for (int i = 0; rows->inflation && i < rows->n; i++) total += rows->inflation[i];
  tl_band band = {INFINITY, fmin(2, ROWS_PER_COEFFICIENT * rows->p / wanted)};
  if (!(wanted < total)) return band;
  const double inside = wanted > 2000 ? 4 * INSIDE : INSIDE;
  const int size = (int)fmin(rows->n, inside * total / wanted);
  const tl_mark mark = tl_mark_now(context);
  double *sample = TL_NEW(context, double, size);
  const int count = sample_distances(rows, total, band.boost, size, sample);
  if (count > 0) band.width = tl_select(sample, count, (int)(wanted / total * count));
  tl_release(context, mark);
  return band;
}
