# Random numbers that leave the user's stream as it was.

#' Evaluate `code` from a fixed seed, and leave R's random stream as it was
#' @noRd
with_private_stream <- function(code) {
  home <- globalenv()
  saved <- home[[".Random.seed"]]
  kinds <- RNGkind()
  on.exit(if (is.null(saved)) {
    suppressWarnings(do.call(RNGkind, as.list(kinds)))
    rm(".Random.seed", envir = home)
  } else {
    home[[".Random.seed"]] <- saved
  })
  set.seed(1978L, "Mersenne-Twister", "Inversion", "Rejection")
  code
}

stream_state <- function() {
  if (!exists(".Random.seed", globalenv(), inherits = FALSE)) set.seed(NULL)
  globalenv()$.Random.seed
}

# Runs `code` from an earlier state of R's stream, and then puts the stream back.
from_stream_state <- function(state, code) {
  if (!is.null(state)) {
    now <- stream_state()
    on.exit(assign(".Random.seed", now, globalenv()))
    assign(".Random.seed", state, globalenv())
  }
  code
}
