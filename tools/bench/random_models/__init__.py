"""Random ONNX models. model.py grows one; each other file has the moves for one family of operators."""
