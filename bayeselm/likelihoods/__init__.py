"""Likelihoods: how an observation scatters about the latent function."""
