"""The models that predict: Bayesian ones, trees and the ELM's ridge, all with one interface."""
