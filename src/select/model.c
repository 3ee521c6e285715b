#include "select/model.h"

#include "fit/fit.h"
#include "solver/expectile.h"

#include <math.h>
#include <string.h>

/* The share of the rows that change side when a fit gains or loses a column of little use. */
static const double NEIGHBOUR_CROSSINGS = 0.03;

static double slope_at(const tl_selection *model, double r) {
  const double slope = model->tau - (r < 0);
  return model->expectile ? slope * fabs(r) : slope;
}

double tl_selection_loss(const tl_selection *model, const double *weight, const double *residuals) {
  double loss = 0;
  for (int i = 0; i < model->x.n; i++) {
    const double r = residuals[i], above = model->tau * r, below = (model->tau - 1) * r;
    const double cost = above > below ? above : below; /* a maximum, where a sign would branch */
    loss += (weight ? weight[i] : 1) * cost * (model->expectile ? fabs(r) : 1);
  }
  return loss;
}

static void fit_nothing(const tl_selection *model, tl_solution *out) {
  memcpy(out->residuals, model->y, (size_t)model->x.n * sizeof *out->residuals);
  out->loss = tl_selection_loss(model, model->weight, model->y);
  for (int i = 0; out->dual && i < model->x.n; i++) {
    const double score = (model->expectile ? 2 : model->y[i] != 0) * slope_at(model, model->y[i]);
    out->dual[i] = (model->weight ? model->weight[i] : 1) * score;
  }
}

tl_status tl_selection_refit(tl_context *context, const tl_selection *model, const tl_matrix *x,
                             const double *start, tl_solution *out) {
  if (x->p == 0) {
    fit_nothing(model, out);
    return TL_OK;
  }
  const tl_problem problem = {*x, model->y, tl_quantile_slopes(model->tau, model->weight), NULL};
  if (model->expectile) return tl_expectile_fit(context, &problem, start, out);
  const tl_hint hint = {start, NEIGHBOUR_CROSSINGS * x->n};
  return tl_fit(context, &problem, TL_METHOD_SCREEN, start ? &hint : NULL, out);
}
