"""From what the camera saw to where each nozzle sprays."""
