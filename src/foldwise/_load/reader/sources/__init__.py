"""From a file, a stream or an object in memory to a tidy SourceTable."""
