library(BMS)

enumerate <- function(x, y) {
  frame <- data.frame(y = y, x)
  timed(bms(frame, mcmc = "enumerate", g = "UIP", mprior = "random", user.int = FALSE))
}

average <- function(x, y) {
  enumerate(x[, 1:4], y) # warm up
  run <- enumerate(x, y)
  table <- coef(run$value, order.by.pip = FALSE)
  list(
    seconds = run$seconds,
    inclusion = table[, "PIP"], slopes = table[, "Post Mean"], sds = table[, "Post SD"]
  )
}
