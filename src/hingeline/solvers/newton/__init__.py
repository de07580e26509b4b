"""The augmented Lagrangian method with semismooth Newton steps."""
