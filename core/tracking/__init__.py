"""Detections to motion: association, lifting, LAMP-Net and refinement."""
