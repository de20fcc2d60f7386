"""What a prediction is: forecasts, their mixtures, quantiles and joint draws."""
