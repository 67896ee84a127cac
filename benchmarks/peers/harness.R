# Usage: Rscript harness.R SCRIPT FUNCTION INPUT.json OUTPUT.json

# Arguments are lazy, so `call` runs between the two readings of the clock.
timed <- function(call) {
  gc()
  started <- Sys.time()
  force(call)
  list(seconds = as.numeric(Sys.time() - started, units = "secs"), value = call)
}

arguments <- commandArgs(trailingOnly = TRUE)
source(arguments[1])
results <- do.call(arguments[2], jsonlite::read_json(arguments[3], simplifyVector = TRUE))
jsonlite::write_json(results, arguments[4], digits = NA, auto_unbox = TRUE)
