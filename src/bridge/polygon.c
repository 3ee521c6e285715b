/* Polygons whose sides have the same directions. */
#include "geometry/polygon.h"
#include "bridge/bridge.h"

static SEXP polygons(tl_context *context, SEXP args) {
  const tl_matrix normals = r_matrix(context, args, "normals");
  const tl_matrix bounds = r_matrix(context, args, "bounds");
  if (normals.p != 2 || bounds.n != normals.n) Rf_error("internal error in tauline: no polygons");
  const size_t room = tl_offset(tl_polygon_room(normals.n), bounds.p);
  if (room > INT32_MAX) tl_escape(context, TL_NO_MEMORY);
  tl_point *corners = TL_NEW(context, tl_point, room);
  SEXP result = R_RESULT(context, "counts", "corners");
  int *counts = r_new_integers(result, "counts", bounds.p, R_VECTOR), total = 0;
  for (int k = 0; k < bounds.p; total += counts[k++]) {
    tl_progress(context, (double)k / bounds.p);
    counts[k] = tl_polygon_within(context, &normals, bounds.column[k], corners + total);
  }
  double *out = r_new_doubles(result, "corners", total, 2);
  for (int i = 0; i < total; i++) {
    out[i] = corners[i].x;
    out[tl_offset(total, 1) + (size_t)i] = corners[i].y;
  }
  return r_finish(result, TL_OK);
}

SEXP ffi_polygons(SEXP args, SEXP runtime) { return r_with_context(polygons, args, runtime); }
