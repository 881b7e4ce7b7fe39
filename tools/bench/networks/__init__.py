"""Networks of torchvision, timm and transformers, and their export to ONNX."""
