"""LAMP-Net in PyTorch, its losses and its export. The only place that imports torch."""
