"""The way from a frame to the serial line, shared by live runs, the simulator and replays."""
