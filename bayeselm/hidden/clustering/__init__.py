"""The clustering that places radial units."""
