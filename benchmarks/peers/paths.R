# glmnet in the path benchmark: `Rscript paths.R FOLDER FAMILY N P GROUP`. It talks as paths.py does.
suppressMessages(library(glmnet))
args <- commandArgs(trailingOnly = TRUE)
at <- function(name) file.path(args[1], name)
doubles <- function(name) readBin(at(name), "double", file.size(at(name)) / 8)
integers <- function(name) readBin(at(name), "integer", file.size(at(name)) / 4)

shape <- as.integer(args[3:4])
X <- if (file.exists(at("indptr"))) {
  sparseMatrix(integers("indices") + 1, p = integers("indptr"), x = doubles("X"), dims = shape)
} else {
  matrix(doubles("X"), shape[1], shape[2])
}
y <- doubles("y")
if (args[2] == "cox") y <- matrix(y, ncol = 2, dimnames = list(NULL, c("time", "status")))
lams <- doubles("lams")

glmnet.control(fdev = 0, devmax = 1)
fit <- function(lams, tol) {
  grouped <- args[5] != "1"
  suppressWarnings(glmnet(
    X, y, args[2], lambda = lams * sqrt(as.integer(args[5])), thresh = tol, maxit = 1e8,
    type.multinomial = if (grouped) "grouped" else "ungrouped"
  ))
}
invisible(fit(lams[1:3], 1e-7))
cat("ready\n")

input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  seconds <- system.time(path <- fit(lams, as.numeric(line)))[["elapsed"]]
  rows <- coef(path)
  if (args[2] == "cox") rows <- rbind(0, rows)
  rows <- if (is.list(rows)) t(sapply(rows, as.vector)) else as.matrix(rows)
  writeBin(as.vector(rows), at("path"))
  cat(seconds, "\n")
}
