library(loo)

stacking <- function(log_density) {
  stacking_weights(log_density[1:20, 1:3]) # warm up
  run <- timed(stacking_weights(log_density))
  list(seconds = run$seconds, weights = as.numeric(run$value))
}
