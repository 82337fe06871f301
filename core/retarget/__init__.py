"""Any humanoid skeleton seen as our 24 joints, and motion carried from one to another."""
