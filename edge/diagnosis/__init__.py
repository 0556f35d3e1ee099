"""Finding what is wrong on the robot."""
