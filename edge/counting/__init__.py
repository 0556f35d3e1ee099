"""`orchard count`: fruit counts and sizes from a video of the row, by the loop's own perception and tracker."""
