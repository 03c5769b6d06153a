"""The formats that OpenVINO reads itself: IR, ONNX, TFLite and TensorFlow."""
