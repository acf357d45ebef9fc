"""With this folder on its path, a new process finds Muster under ONNX Runtime's name."""

import muster.onnxruntime

muster.onnxruntime.install()
