"""Virtual motion, rigs and detector faults, for training and for synthetic data alike."""
