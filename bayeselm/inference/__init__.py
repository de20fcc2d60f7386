"""Type-II MAP and NUTS, both on a graph's density."""
