"""Many two-class problems on one X, solved and certified a panel of labels at a time."""
