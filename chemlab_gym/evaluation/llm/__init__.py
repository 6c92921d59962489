"""Language models as agents, through chat servers."""
