# Random numbers that leave the user's stream as it was.

#' Evaluate `code` from a fixed seed, and leave R's random stream as it was
#' @param state Integer vector: the `.Random.seed` to start from.
#' @noRd
with_private_stream <- function(code, state = private_state) {
  home <- globalenv()
  saved <- home[[".Random.seed"]]
  kinds <- RNGkind()
  on.exit(if (is.null(saved)) {
    suppressWarnings(do.call(RNGkind, as.list(kinds)))
    rm(".Random.seed", envir = home)
  } else {
    home[[".Random.seed"]] <- saved
  })
  if (is.null(state)) {
    set.seed(1978L, "Mersenne-Twister", "Inversion", "Rejection")
  } else {
    home[[".Random.seed"]] <- state
  }
  code
}

# Made when the package is built. set.seed() would discard the normal that Box-Muller has in hand,
# which is not in .Random.seed.
private_state <- with_private_stream(globalenv()$.Random.seed, state = NULL)

stream_state <- function() {
  if (!exists(".Random.seed", globalenv(), inherits = FALSE)) set.seed(NULL)
  globalenv()$.Random.seed
}

# Runs `code` from any earlier state of R's stream, and then puts the stream back.
from_stream_state <- function(state, code) {
  if (is.null(state)) code else with_private_stream(code, state)
}
