"""The evidence and the posterior of a latent function, given a pseudo-target and a precision for each row."""
