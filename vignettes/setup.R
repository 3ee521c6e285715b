# Sourced by every vignette, so that all look alike and their figures stay small.
knitr::opts_chunk$set(
  collapse = TRUE, comment = "#>", fig.width = 7.5, fig.height = 4, dpi = 72, margins = TRUE
)
knitr::knit_hooks$set(margins = function(before) {
  if (before && grDevices::dev.cur() > 1L) graphics::par(mar = c(4, 4, 2, 1), mgp = c(2.8, 0.7, 0))
  NULL
})
# A palette makes the figures a third of the size. Releases are built with it.
if (nzchar(Sys.which("pngquant"))) {
  knitr::knit_hooks$set(pngquant = knitr::hook_pngquant)
  knitr::opts_chunk$set(pngquant = "--nofs 48")
}
options(digits = 4, width = 90)
set.seed(1)
