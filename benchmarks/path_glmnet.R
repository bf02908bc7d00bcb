# One cv.glmnet run for path_speed.py, on the doubles that it wrote to a folder.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
place <- function(name) file.path(arguments[1], name)
load <- function(name) if (file.exists(place(name))) readBin(place(name), "double", file.size(place(name)) / 8)
y <- load("y")
X <- matrix(load("X"), nrow = length(y), byrow = TRUE)
settings <- list(
  family = arguments[2], alpha = as.numeric(arguments[3]), standardize = as.logical(arguments[4]),
  lambda = load("lambdas"), foldid = load("fold") + 1, weights = load("sample_weight"), offset = load("offset")
)
if (as.logical(arguments[6])) settings$control <- list(thresh = 1e-20)
run <- function(...) cv.glmnet(X, y, ...)
seconds <- Inf
for (attempt in seq_len(as.integer(arguments[5]))) {
  seconds <- min(seconds, sum(system.time(fit <- do.call(run, settings))[1:2]))
}
writeBin(c(seconds, fit$cvm, fit$cvsd), place("result"))
