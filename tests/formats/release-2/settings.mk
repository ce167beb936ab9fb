PEAK_OBJECTIVE = min-metric
PEAK_METRIC = sed -n 's/^cost //p'
PEAK_FILTER = grep -v cost
