"""What every recipe of `orchard calibrate fit` shares: its photos, its scores and its verdict."""
