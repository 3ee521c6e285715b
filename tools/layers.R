# Lists the references that point upward through the layers in ARCHITECTURE.md's tables.
#   Rscript tools/layers.R C|R

#' The layers of a language, from the first column of its table
#' @return Integer vector of row numbers, named by the start of the paths in that row.
read_layers <- function(language) {
  text <- readLines("ARCHITECTURE.md")
  section <- cumsum(startsWith(text, "## "))
  text <- text[section == section[startsWith(text, paste0("## ", language, ", "))]]
  cells <- sub("^[|]([^|]*).*", "\\1", text[startsWith(text, "| `")])
  starts <- regmatches(cells, gregexpr("(?<=`)[^`, ]+(?=`)", cells, perl = TRUE))
  setNames(rep(seq_along(starts), lengths(starts)), unlist(starts))
}

#' @return The layer of each file's longest listed start, or `NA` if it has none.
layer_of <- function(files, layers) {
  layers <- layers[order(-nchar(names(layers)))]
  vapply(files, function(file) layers[startsWith(file, names(layers))][1L], 0L)
}

# Each of these gives a row for every reference: the `file` it is in, `what` it is, and its `target`
# file. R's own headers count as part of bridge/.
c_references <- function(files) {
  do.call(rbind, lapply(files, function(file) {
    lines <- readLines(file.path("src", file))
    what <- grep("^\\s*#\\s*include\\s*(\"|<R|<.*/)", lines, value = TRUE)
    header <- sub(".*?[\"<](.*)[\">].*", "\\1", what, perl = TRUE)
    target <- replace(header, startsWith(header, "R"), "bridge/")
    is_system <- grepl("<", what, fixed = TRUE) & !target %in% c(files, "bridge/")
    data.frame(file = rep(file, length(what)), what, target)[!is_system, ]
  }))
}

r_references <- function(files) {
  is_definition <- function(x) inherits(x, "<-") && !is.call(x[[2L]])
  uses <- lapply(files, function(file) {
    code <- Filter(is_definition, as.list(parse(file.path("R", file))))
    globals <- lapply(code, function(x) codetools::findGlobals(as.function(list(x[[3L]]))))
    setNames(globals, vapply(code, function(x) as.character(x[[2L]]), ""))
  })
  homes <- rep(files, lengths(uses))
  uses <- unlist(uses, recursive = FALSE)
  used <- unlist(uses, use.names = FALSE)
  target <- homes[match(used, names(uses))]
  what <- paste0(rep(names(uses), lengths(uses)), " uses ", used, " (", target, ")")
  data.frame(file = rep(homes, lengths(uses)), what, target)[!is.na(target), ]
}

language <- match.arg(commandArgs(TRUE), c("C", "R"))
layers <- read_layers(language)
files <- if (language == "C") dir("src", "[.][ch]$", recursive = TRUE) else dir("R", "[.]R$")
references <- if (language == "C") c_references(files) else r_references(files)
named <- union(files, references$target)
layer <- layer_of(named, layers)
faults <- c(
  sprintf("%s: in no layer of ARCHITECTURE.md", named[is.na(layer)]),
  with(references, paste0(file, ": ", what)[which(layer[target] > layer[file])])
)
writeLines(faults)
quit(status = as.integer(length(faults) > 0L))
