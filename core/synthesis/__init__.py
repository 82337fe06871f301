"""Planning, labelling and resuming synthetic data sets."""
