"""The places from which programs import ONNX Runtime's classes and exceptions."""
