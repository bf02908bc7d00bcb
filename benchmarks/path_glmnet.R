# One cv.glmnet run for path_speed.py, on the doubles that it wrote to a folder.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
place <- function(name) file.path(arguments[1], name)
load <- function(name) if (file.exists(place(name))) readBin(place(name), "double", file.size(place(name)) / 8)
y <- load("y")
X <- matrix(load("X"), nrow = length(y), byrow = TRUE)
tweedie <- function(power) {
  family <- quasi(link = "log", variance = "mu")
  family$family <- "Tweedie"
  family$variance <- function(mu) mu^power
  family$dev.resids <- function(y, mu, wt) {
    2 * wt * (y^(2 - power) / ((1 - power) * (2 - power)) - y * mu^(1 - power) / (1 - power) + mu^(2 - power) / (2 - power))
  }
  family
}
settings <- list(
  family = switch(arguments[2], gamma = Gamma("log"), tweedie = tweedie(1.5), arguments[2]),
  alpha = as.numeric(arguments[3]), standardize = as.logical(arguments[4]),
  lambda = load("lambdas"), foldid = load("fold") + 1, weights = load("sample_weight"), offset = load("offset")
)
if (arguments[2] == "cox") {
  y <- survival::Surv(y, load("event"))
  settings$cox.ties <- "breslow"
}
if (as.logical(arguments[6])) settings$control <- list(thresh = 1e-20, epsnr = 1e-18, mxitnr = 500)
run <- function(...) cv.glmnet(X, y, ...)
seconds <- Inf
for (attempt in seq_len(as.integer(arguments[5]))) {
  seconds <- min(seconds, sum(system.time(fit <- do.call(run, settings))[1:2]))
}
writeBin(c(seconds, fit$cvm, fit$cvsd), place("result"))
