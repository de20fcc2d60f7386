"""A fit in ArviZ's schema, with leave-one-out terms and prior draws."""
