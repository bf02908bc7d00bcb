"""All wording about results: text, notebook HTML, figures, the report and exports."""
