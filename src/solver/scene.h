/* A problem, with what screening has learnt of it. That affects only the speed. */
#ifndef TL_SOLVER_SCENE_H
#define TL_SOLVER_SCENE_H

#include "base/problem.h"
#include "linalg/whiten.h"

/* What holds for the problem as a whole, and is passed on to parts of it. */
typedef struct {
  const tl_gauge *gauge; /* a whitening of rows like these, or NULL */
  double extra_doubt;    /* the share by which uneven weights widen each band */
  bool repeats;          /* some value of y is common, so ties may turn out heavy */
  bool is_awkward;       /* leverage or density varies, or a band has failed: cut no corners */
  /* With a guide: the share of the rows on the starting plane, while that may be the answer. */
  double tied_share;
} tl_traits;

typedef struct {
  tl_problem problem;
  const double *spread; /* each row's relative prediction error, or NULL if all are alike */
  const double *guide;  /* y with its ties broken, to choose sides by; or NULL to use y */
  tl_traits traits;
  bool is_part; /* of a larger problem, which can bring more rows if these have no optimum */
} tl_scene;

static inline const tl_whitening *tl_whitening_of(const tl_scene *scene) {
  return scene->traits.gauge ? &scene->traits.gauge->whitening : NULL;
}

/* Smoothing a guide cannot find a plane that many rows lie on, though it can confirm one. */
static inline bool tl_can_smooth(const tl_scene *scene) {
  return !scene->guide || scene->traits.tied_share > 0;
}

#endif
