"""Measurements of speed and quality. Run each as a module, from the top of the checkout."""
