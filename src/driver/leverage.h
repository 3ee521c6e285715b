/* How much each row's fitted value varies, relative to a typical row's: the root of its leverage.
 */
#ifndef TL_DRIVER_LEVERAGE_H
#define TL_DRIVER_LEVERAGE_H

#include "driver/columns.h"

/* Does the head hold rows far more influential than normal data would? */
bool tl_leverage_varies(tl_context *context, const tl_columns_used *used);

/* One pass. The mean square is about 1. Exact for few columns, and from random projections for
 * many. */
const double *tl_row_spread(tl_context *context, const tl_columns_used *used);

#endif
