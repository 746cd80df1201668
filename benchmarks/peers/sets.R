# susieR for benchmarks/sets.py. A line for each data set: seconds; inclusions; set; set; ...
given <- commandArgs(trailingOnly = TRUE)
n <- as.integer(given[2])
p <- as.integer(given[3])
source <- file(given[1], "rb")
for (i in seq_len(as.integer(given[4]))) {
  table <- matrix(readBin(source, "double", n * (p + 1)), n)
  seconds <- system.time(fit <- susieR::susie(table[, -1], table[, 1]))[["elapsed"]]
  parts <- c(list(seconds, fit$pip), fit$sets$cs)
  cat(sapply(parts, paste, collapse = " "), sep = ";")
  cat("\n")
}
