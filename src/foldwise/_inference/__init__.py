"""Questions asked of a Run. Nothing here fits a model or opens a file."""
