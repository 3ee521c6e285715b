#include "fit/responses.h"

#include "base/threads.h"
#include "fit/fit.h"

typedef struct {
  const tl_matrix *x, *y;
  double tau;
  double *coef;
} response_job;

static tl_status fit_response(tl_context *worker, void *data, int k) {
  const response_job *job = data;
  const tl_problem problem = {
      .x = *job->x, .y = job->y->column[k], .slopes = tl_quantile_slopes(job->tau, NULL)};
  tl_solution solution = {.coef = job->coef + tl_offset(job->x->p, k)};
  return tl_fit(worker, &problem, TL_METHOD_SCREEN, NULL, &solution);
}

tl_status tl_fit_responses(tl_context *context, const tl_matrix *x, const tl_matrix *y, double tau,
                           double *coef) {
  response_job job = {x, y, tau, coef};
  const double work = 30.0 * x->n * x->p * y->p;
  return tl_parallel_steps(context, y->p, work, fit_response, &job);
}
