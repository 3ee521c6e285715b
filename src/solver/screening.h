/* A problem, with what screening has learnt of it. That affects only the speed. */
#ifndef TL_SOLVER_SCREENING_H
#define TL_SOLVER_SCREENING_H

#include "base/problem.h"
#include "linalg/whiten.h"

/* What holds for the problem as a whole, and is passed on to parts of it. */
typedef struct {
  const tl_preconditioner *preconditioner; /* a whitening of rows like these, or NULL */
  double extra_width;                      /* the share by which uneven weights widen each band */
  bool repeats;      /* some value of y is common, so ties may turn out heavy */
  bool is_irregular; /* leverage or density varies, or a band has failed */
  /* With `perturbed_y`: the share of the rows on the starting plane, while that may be the
   * answer. */
  double tied_share;
} tl_traits;

typedef struct {
  tl_problem problem;
  const double *spread;      /* each row's relative prediction error; NULL if all alike */
  const double *perturbed_y; /* y with its ties broken, to choose sides by; or NULL */
  tl_traits traits;
  bool is_part; /* of a larger problem, which can bring more rows if these have no optimum */
} tl_screening;

static inline const tl_whitening *tl_whitening_of(const tl_screening *screening) {
  return screening->traits.preconditioner ? &screening->traits.preconditioner->whitening : NULL;
}

/* Smoothing a perturbed response cannot find a plane that many rows lie on, but can confirm one. */
static inline bool tl_can_smooth(const tl_screening *screening) {
  return !screening->perturbed_y || screening->traits.tied_share > 0;
}

#endif
