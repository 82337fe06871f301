"""What association is built from, and its second round once there are bodies."""
