"""Hidden layers: scikit-learn transformers from a raw table to hidden states."""
