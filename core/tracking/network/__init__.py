"""LAMP-Net's inputs and outputs, as training and tracking share them."""
