library(BAS)

# Without n.models, BAS stops at 2^16 models.
enumerate <- function(x, y, prior) {
  frame <- data.frame(x, y = y)
  if (prior == "logistic-bic") {
    timed(bas.glm(
      y ~ ., family = binomial(), data = frame, n.models = 2^ncol(x), method = "deterministic",
      betaprior = bic.prior(nrow(x)), modelprior = beta.binomial(1, 1)
    ))
  } else {
    timed(bas.lm(
      y ~ ., data = frame, n.models = 2^ncol(x), method = "deterministic",
      prior = prior, alpha = if (prior == "JZS") 1 else nrow(x), modelprior = beta.binomial(1, 1)
    ))
  }
}

average <- function(x, y, prior) {
  enumerate(x[, 1:4], y, prior) # warm up
  run <- enumerate(x, y, prior)
  fit <- run$value
  # The means that coef() gives, without its dense matrices of a million rows.
  weight <- rep(fit$postprobs * fit$shrinkage, lengths(fit$which))
  means <- rowsum(weight * unlist(fit$mle), unlist(fit$which))
  list(
    seconds = run$seconds, n_models = length(fit$postprobs),
    inclusion = fit$probne0[-1], slopes = means[-1]
  )
}

prediction <- function(x, y, new) {
  ask <- function(columns) {
    fit <- enumerate(x[, columns], y, "g-prior")$value
    rows <- data.frame(new[, columns])
    timed(predict(fit, rows, estimator = "BMA", se.fit = TRUE))
  }
  ask(1:4) # warm up
  run <- ask(seq_len(ncol(x)))
  each <- run$value

  # BAS gives each model's Student t by its centre and scale. The mixture's sd and limits follow.
  weight <- as.vector(each$postprobs)
  dof <- nrow(x) - 1
  mean <- as.vector(each$fit)
  variance <- weight %*% (each$se.pred^2 * dof / (dof - 2) + sweep(each$Ypred, 2, mean)^2)
  limit <- function(row, level) {
    below <- function(at) sum(weight * pt((at - each$Ypred[, row]) / each$se.pred[, row], dof))
    bracket <- mean[row] + c(-10, 10) * sqrt(variance[row])
    uniroot(function(at) below(at) - level, bracket, tol = 1e-8)$root
  }
  list(
    seconds = run$seconds, mean = mean, sd = sqrt(as.vector(variance)),
    limits = outer(seq_along(mean), c(0.025, 0.975), Vectorize(limit))
  )
}

sampled <- function(x, y, g, uniform, iterations, most_models, seed) {
  set.seed(seed)
  odds <- if (uniform) uniform() else tr.beta.binomial(1, 1, nrow(x) - 3)
  run <- timed(bas.lm(
    y ~ x, prior = "g-prior", alpha = g, modelprior = odds, method = "MCMC",
    MCMC.iterations = iterations, burnin.iterations = iterations / 20, n.models = most_models,
    initprobs = "marg-eplogp", force.heredity = FALSE, renormalize = FALSE
  ))
  list(seconds = run$seconds, inclusion = run$value$probne0[-1])
}
