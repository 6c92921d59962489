"""From readings to particles of the posterior."""
