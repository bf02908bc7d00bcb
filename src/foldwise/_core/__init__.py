"""Plan, Rows and Estimand, Run and View, with metrics and designs: what every other folder speaks in."""
