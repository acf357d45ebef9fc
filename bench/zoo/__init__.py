"""Files that people deploy, and programs that use them, on Muster and on ONNX Runtime."""
