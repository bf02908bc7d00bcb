"""What a metric is, the built-in ones, and how a name finds one."""
