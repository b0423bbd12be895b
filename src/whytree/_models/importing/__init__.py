"""From a user's model to a checked `Ensemble`."""
