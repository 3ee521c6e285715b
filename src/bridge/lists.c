/* Operations on lists and short vectors that R lacks, or that take it longer than a small fit. */
#include "bridge/bridge.h"

static SEXP which_are(SEXP list, bool (*test)(SEXP)) {
  if (TYPEOF(list) != VECSXP) Rf_error("internal error in tauline: not a list");
  SEXP answers = PROTECT(Rf_allocVector(LGLSXP, Rf_xlength(list)));
  for (R_xlen_t k = 0; k < Rf_xlength(list); k++) LOGICAL(answers)[k] = test(VECTOR_ELT(list, k));
  UNPROTECT(1);
  return answers;
}

static bool is_bare_number(SEXP x) {
  return (TYPEOF(x) == REALSXP || TYPEOF(x) == INTSXP) && !Rf_isObject(x) && !Rf_isArray(x);
}

static bool is_given(SEXP x) { return x != R_NilValue; }

SEXP ffi_bare_numbers(SEXP list) { return which_are(list, is_bare_number); }

/* The elements that are not NULL, with their names. Under the flag `first`, an element also hides
 * the later ones of its name. */
SEXP ffi_given(SEXP list, SEXP first) {
  SEXP flags = PROTECT(which_are(list, is_given));
  SEXP names = Rf_getAttrib(list, R_NamesSymbol);
  int *given = LOGICAL(flags), count = 0;
  const int n = Rf_length(list);
  const SEXP *name = names == R_NilValue ? NULL : STRING_PTR_RO(names);
  for (int k = 0; name && Rf_asLogical(first) == 1 && k < n; k++)
    for (int later = k + 1; later < n; later++) given[later] &= name[later] != name[k];
  for (int k = 0; k < n; k++) count += given[k];
  SEXP kept = PROTECT(Rf_allocVector(VECSXP, count));
  SEXP kept_names = PROTECT(name ? Rf_allocVector(STRSXP, count) : R_NilValue);
  for (int k = 0, at = 0; k < n; at += given[k++]) {
    if (!given[k]) continue;
    SET_VECTOR_ELT(kept, at, VECTOR_ELT(list, k));
    if (name) SET_STRING_ELT(kept_names, at, name[k]);
  }
  Rf_setAttrib(kept, R_NamesSymbol, kept_names);
  UNPROTECT(3);
  return kept;
}

SEXP ffi_symbol_names(SEXP call) {
  if (TYPEOF(call) != LANGSXP) Rf_error("internal error in tauline: not a call");
  SEXP names = PROTECT(Rf_allocVector(STRSXP, Rf_xlength(call) - 1));
  R_xlen_t k = 0;
  for (SEXP rest = CDR(call); rest != R_NilValue; rest = CDR(rest))
    SET_STRING_ELT(names, k++, Rf_isSymbol(CAR(rest)) ? PRINTNAME(CAR(rest)) : NA_STRING);
  UNPROTECT(1);
  return names;
}

SEXP ffi_order(SEXP x) {
  if (!Rf_isNumeric(x)) Rf_error("internal error in tauline: not numbers");
  const int n = Rf_length(x);
  SEXP order = PROTECT(Rf_allocVector(INTSXP, n));
  R_orderVector1(INTEGER(order), n, x, TRUE, FALSE);
  for (int i = 0; i < n; i++) INTEGER(order)[i]++;
  UNPROTECT(1);
  return order;
}

SEXP ffi_copy(SEXP x) { return Rf_duplicate(x); }

/* Copies the row names too, but no other attribute. `shared` is NULL, or marks columns to skip. */
SEXP ffi_copy_columns(SEXP frame, SEXP shared) {
  const bool all = shared == R_NilValue;
  if (TYPEOF(frame) != VECSXP ||
      !(all || (Rf_isLogical(shared) && Rf_xlength(shared) == Rf_xlength(frame))))
    Rf_error("internal error in tauline: not a frame and its flags");
  SEXP copy = PROTECT(Rf_shallow_duplicate(frame));
  for (R_xlen_t j = 0; j < Rf_xlength(frame); j++)
    if (all || !LOGICAL(shared)[j]) SET_VECTOR_ELT(copy, j, Rf_duplicate(VECTOR_ELT(frame, j)));
  SEXP rows = PROTECT(Rf_getAttrib(frame, R_RowNamesSymbol));
  if (!ALTREP(rows) || Rf_isString(rows)) Rf_setAttrib(copy, R_RowNamesSymbol, Rf_duplicate(rows));
  UNPROTECT(2);
  return copy;
}
