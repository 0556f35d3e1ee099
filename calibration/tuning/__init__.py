"""The default calibration: `orchard` trained further on the user's photos, with NumPy alone."""
