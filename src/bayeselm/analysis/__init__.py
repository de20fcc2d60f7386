"""Model comparison and diagnostics, through ArviZ."""
