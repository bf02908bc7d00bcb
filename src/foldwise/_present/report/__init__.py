"""The HTML report and the methods paragraph. Both describe the same findings."""

TITLE = "Cross-validation report"
