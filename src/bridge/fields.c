/* Unpacking arguments and packing results. */
#include "bridge/bridge.h"
#include "linalg/matrix.h"

#include <string.h>

static void require(bool holds, const char *name) {
  if (!holds) Rf_error("internal error in tauline: `%s` has the wrong type or size", name);
}

static R_xlen_t position(SEXP list, const char *name) {
  require(TYPEOF(list) == VECSXP, name);
  SEXP names = Rf_getAttrib(list, R_NamesSymbol);
  if (names == R_NilValue) return -1;
  const SEXP *each = STRING_PTR_RO(names);
  for (R_xlen_t k = 0, count = XLENGTH(names); k < count; k++) {
    const char *own = CHAR(each[k]);
    if (own[0] == name[0] && strcmp(own, name) == 0) return k;
  }
  return -1;
}

SEXP r_field(SEXP list, const char *name) {
  const R_xlen_t k = position(list, name);
  return k < 0 ? R_NilValue : VECTOR_ELT(list, k);
}

static SEXP scalar(SEXP list, const char *name) {
  SEXP value = r_field(list, name);
  require(Rf_isNumeric(value) && Rf_xlength(value) == 1, name);
  return value;
}

double r_number(SEXP list, const char *name) { return Rf_asReal(scalar(list, name)); }
int r_integer(SEXP list, const char *name) { return Rf_asInteger(scalar(list, name)); }
bool r_flag(SEXP list, const char *name) { return Rf_asLogical(scalar(list, name)) == 1; }
int r_length(SEXP list, const char *name) { return Rf_length(r_field(list, name)); }

static SEXP vector(SEXP list, const char *name, int type, R_xlen_t length) {
  SEXP value = r_field(list, name);
  require(TYPEOF(value) == type && (length < 0 || Rf_xlength(value) == length), name);
  return value;
}

const double *r_doubles(SEXP list, const char *name, R_xlen_t length) {
  return REAL_RO(vector(list, name, REALSXP, length));
}

const double *r_optional_doubles(SEXP list, const char *name, R_xlen_t length) {
  return r_field(list, name) == R_NilValue ? NULL : r_doubles(list, name, length);
}

const int *r_integers(SEXP list, const char *name, R_xlen_t length) {
  return INTEGER_RO(vector(list, name, INTSXP, length));
}

const int *r_positions(tl_context *context, SEXP args, const char *name, int count, int limit) {
  const int *given = r_integers(args, name, count);
  int *positions = TL_NEW(context, int, count);
  for (int k = 0; k < count; k++) {
    if (given[k] < 1 || given[k] > limit)
      Rf_error("internal error in tauline: `%s` is out of range", name);
    positions[k] = given[k] - 1;
  }
  return positions;
}

tl_matrix r_matrix(tl_context *context, SEXP list, const char *name) {
  SEXP x = r_field(list, name);
  if (TYPEOF(x) == REALSXP) return tl_matrix_view(context, REAL_RO(x), Rf_nrows(x), Rf_ncols(x));
  require(TYPEOF(x) == VECSXP && Rf_length(x) > 0, name);
  const int n = Rf_nrows(VECTOR_ELT(x, 0));
  int p = 0;
  for (int k = 0; k < Rf_length(x); k++) {
    SEXP part = VECTOR_ELT(x, k);
    require(TYPEOF(part) == REALSXP && Rf_xlength(part) == (R_xlen_t)n * Rf_ncols(part), name);
    p += Rf_ncols(part);
  }
  const double **columns = TL_NEW(context, const double *, p);
  for (int k = 0, next = 0; k < Rf_length(x); k++) {
    SEXP part = VECTOR_ELT(x, k);
    for (int j = 0; j < Rf_ncols(part); j++) columns[next++] = REAL_RO(part) + tl_offset(n, j);
  }
  return (tl_matrix){n, p, columns};
}

static tl_slopes r_slopes(SEXP args, int n) {
  const double *weights = r_optional_doubles(args, "weights", n);
  if (r_length(args, "lo") == 0) {
    require(r_length(args, "tau") > 0, "tau");
    return tl_quantile_slopes(r_doubles(args, "tau", -1)[0], weights);
  }
  if (r_length(args, "lo") == 1)
    return (tl_slopes){.lo = r_number(args, "lo"), .hi = r_number(args, "hi"), .weight = weights};
  return (tl_slopes){
      .row_lo = r_doubles(args, "lo", n), .row_hi = r_doubles(args, "hi", n), .weight = weights};
}

tl_problem r_problem(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x");
  return (tl_problem){x, r_doubles(args, "y", x.n), r_slopes(args, x.n),
                      r_optional_doubles(args, "pull", x.p)};
}

void r_set(SEXP result, const char *name, SEXP value) {
  PROTECT(value);
  const R_xlen_t k = position(result, name);
  require(k >= 0, name);
  SET_VECTOR_ELT(result, k, value);
  UNPROTECT(1);
}

static SEXP new_array(SEXP result, const char *name, SEXPTYPE type, R_xlen_t rows, int columns) {
  SEXP array = columns < 0 ? Rf_allocVector(type, rows) : Rf_allocMatrix(type, (int)rows, columns);
  r_set(result, name, array);
  return array;
}

double *r_new_doubles(SEXP result, const char *name, R_xlen_t rows, int columns) {
  SEXP array = new_array(result, name, REALSXP, rows, columns);
  tl_advise_large(REAL(array), (size_t)Rf_xlength(array) * sizeof(double));
  return REAL(array);
}

int *r_new_integers(SEXP result, const char *name, R_xlen_t rows, int columns) {
  return INTEGER(new_array(result, name, INTSXP, rows, columns));
}

SEXP r_finish(SEXP result, tl_status status) {
  r_set(result, "status", Rf_ScalarInteger((int)status));
  return result;
}
