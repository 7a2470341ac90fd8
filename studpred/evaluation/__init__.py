"""How good predictions are: metrics, fairness, drift and the papers' experiments."""
