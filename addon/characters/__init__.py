"""The user's own armatures: their bone mappings, reading their motion and keying ours on them."""
