"""What a family declares: its records, their quantities, its instruments and its scoring."""
