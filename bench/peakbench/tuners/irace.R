# Rscript irace.R PARAMETER_FILE SECONDS SEED
# Asks for each experiment on stdout, as "experiment ID VALUE...", and reads "COST SECONDS" from stdin.
suppressPackageStartupMessages(library(irace))

arguments <- commandArgs(trailingOnly = TRUE)
parameters <- readParameters(arguments[1])
answers <- file("stdin", open = "r")

ask <- function(experiment, scenario) {
  cat("\nexperiment", experiment$id.configuration, unlist(experiment$configuration[parameters$names]), "\n")
  flush(stdout())
  answer <- as.numeric(strsplit(readLines(answers, n = 1), " ")[[1]])
  list(cost = answer[1], time = answer[2])
}

all_defaults <- as.data.frame(as.list(setNames(rep("0", parameters$nbParameters), parameters$names)))

invisible(irace(parameters = parameters, scenario = list(
  targetRunner = ask,
  instances = "training",
  initConfigurations = all_defaults,
  maxTime = as.numeric(arguments[2]),
  seed = as.integer(arguments[3]),
  # The default grows with the number of options, and would ask for more builds than minutes allow.
  minNbSurvival = 2,
  logFile = ""
)))
