#' Size limits
#'
#' Most work is limited only by memory. A request that needs more than the system will give ends in
#' an error, and R carries on. Long work can be interrupted, and obeys [setTimeLimit()].
#'
#' @section Memory:
#' With `n` rows, `p` columns and `m` levels, these are the largest objects, at 8 bytes a number:
#'
#' | Object | Numbers | To need fewer |
#' |:--|:--|:----|
#' | dense design | `n * p` | put large factors after a bar, or fit on a table ([rq_table]) |
#' | residuals and fitted values | `2 * n * m` | fit fewer levels at a time |
#' | the process | about `n * p` | fit a grid of levels |
#' | its `$dsol`, when read | about `n^2` | read `$sol` alone |
#' | covariance across levels | `(p * m)^2` | use `summary()`, which takes one level at a time |
#' | bootstrap draws | `R * p * m` | lower `R` |
#'
#' [rq()] reads numeric columns where they lie, so only factors and interactions add to its design.
#' A design larger than the installed memory, or a container's limit, is refused before it is built,
#' in a message that names its widest term. Other requests fail when the system refuses them,
#' sometimes with R's own "cannot allocate". A system that promises more memory than it has, as
#' Linux may, can end R instead; a cap such as `ulimit -v` turns that into an error.
#'
#' @section Fixed limits:
#' | What | At most |
#' |:----|--:|
#' | rows in memory, as for any data frame | 2,147,483,647 |
#' | rows of a quantile process | 536,870,911 |
#' | coefficients in the covariance of a sparse fit, not counting effects after a bar | 6,000 |
#' | vertices of a [qss()] surface that has confidence bands | 2,000 |
#' | columns of the design of a fit on a database table | 1,000 |
#'
#' @section Outliers:
#' The coefficients of a quantile fit do not depend on how far out a response lies. Its loss does,
#' and has 16 digits. So a response some 1e12 times the others' spread blurs its own fitted value
#' and `anova(test = "anowar")`, and from about 1e15 cross-validation and the BIC cannot tell fits
#' apart. Make such codes for missing values `NA`.
#'
#' @name tauline-limits
NULL
