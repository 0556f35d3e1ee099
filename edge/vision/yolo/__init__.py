"""Runs the ONNX files that Ultralytics exports for detection and segmentation."""
