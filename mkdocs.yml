site_name: foldwise
site_description: Honest uncertainty in cross-validation
theme:
  name: mkdocs
  highlightjs: false
exclude_docs: "*.py"
validation:
  anchors: warn
nav:
  - Quick start: index.md
  - Understand:
      - What each number means: numbers.md
      - Which method to use: methods.md
      - Measured coverage and the lab: coverage.md
      - Coming from other tools: coming-from.md
  - Do:
      - Choose among candidates: selection.md
      - What would help: what-would-help.md
      - Read files: files.md
      - Fit models to a file: data.md
      - Any model: models.md
      - One test set, and seeds: test-sets.md
      - Many data sets and centres: many-places.md
      - Forecasts of many series: forecasts.md
      - Censored outcomes: survival.md
      - Gate a release: gate.md
      - Calibration, decision curves and the bootstrap: clinical.md
      - Figures and reports: reports.md
      - The elastic-net path: path.md
      - Speed: speed.md
      - Cluster and checkpoints: cluster.md
  - Look up:
      - Metrics: metrics.md
      - Diagnostics: diagnostics.md
      - API: api.md
      - Commands: commands.md
  - Contribute: contributing.md
