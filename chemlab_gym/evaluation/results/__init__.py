"""Results files: their records, and how those are written, read, checked and summed up."""
