#include "design/sketch.h"

#include "base/threads.h"

#include <float.h>
#include <math.h>

enum { TASK_ENTRIES = 1 << 18 };
/* An entry of a pass costs this share of a multiply-add on doubles. */
static const double BYTE_COST = 0.25;

typedef struct {
  const tl_sketch *sketch;
  const tl_matrix *x;
  const float *v;
  double unit, sum; /* the vector is unit * v; `sum` is that of v */
  double *out;
} pass;

static int columns_per_task(const tl_sketch *sketch) { return 1 + TASK_ENTRIES / sketch->padded; }

static tl_status round_task(tl_context *worker, void *data, int index) {
  const pass *job = data;
  const tl_sketch *sketch = job->sketch;
  const tl_range columns = tl_block(sketch->p, columns_per_task(sketch), index);
  for (int j = columns.from; j < columns.from + columns.count; j++) {
    const tl_coarse_scale scale = sketch->scale[j] = tl_coarse(worker)->round(
        sketch->n, job->x->column[j], sketch->bytes + tl_offset(sketch->padded, j));
    /* Single precision errs on terms of up to 2 * 256 steps, and on the vector itself. */
    const double rounding = FLT_EPSILON * (2 * TL_COARSE_RUN * 256 * scale.step);
    sketch->slack[j] = scale.error + sqrt(sketch->n) * (rounding + FLT_EPSILON * fabs(scale.low));
  }
  return TL_OK;
}

tl_sketch tl_sketch_new(tl_context *context, const tl_matrix *x) {
  const int padded = tl_block_count(x->n, TL_COARSE_UNIT) * TL_COARSE_UNIT;
  const tl_sketch sketch = {x->n,
                            x->p,
                            padded,
                            TL_NEW(context, uint8_t, tl_offset(padded, x->p)),
                            TL_NEW(context, tl_coarse_scale, x->p),
                            TL_NEW(context, double, x->p)};
  tl_parallel_for(context, tl_block_count(x->p, columns_per_task(&sketch)), 2.0 * x->n * x->p,
                  round_task, &(pass){.sketch = &sketch, .x = x});
  return sketch;
}

static tl_status cross_task(tl_context *worker, void *data, int index) {
  const pass *job = data;
  const tl_sketch *sketch = job->sketch;
  const tl_range columns = tl_block(sketch->p, columns_per_task(sketch), index);
  for (int j = columns.from; j < columns.from + columns.count; j++) {
    const double raw = tl_coarse(worker)->dot(sketch->padded,
                                              sketch->bytes + tl_offset(sketch->padded, j), job->v);
    const tl_coarse_scale *scale = &sketch->scale[j];
    job->out[j] = job->unit * (scale->low * job->sum + 256 * scale->step * (raw - job->sum));
  }
  return TL_OK;
}

void tl_sketch_cross(tl_context *context, const tl_sketch *sketch, const double *v, double *out) {
  const tl_mark mark = tl_mark_now(context);
  float *singles = TL_ZEROS(context, float, sketch->padded);
  pass job = {.sketch = sketch, .v = singles, .unit = DBL_MIN, .out = out};
  for (int i = 0; i < sketch->n; i++) job.unit = fabs(v[i]) > job.unit ? fabs(v[i]) : job.unit;
  const double per_unit = 1 / job.unit;
  for (int i = 0; i < sketch->n; i++) {
    singles[i] = (float)(v[i] * per_unit);
    job.sum += (double)singles[i];
  }
  tl_parallel_for(context, tl_block_count(sketch->p, columns_per_task(sketch)),
                  BYTE_COST * sketch->n * sketch->p, cross_task, &job);
  tl_release(context, mark);
}
