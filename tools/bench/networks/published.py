"""The networks of the benchmark, and Whisper's encoder, at full size."""

import timm
import torchvision
import transformers

from .network import Input, Network, decoder, image_network, integers, text_encoder, transformer
from .seeding import seeded_for_images

SIDES = (224, 224), (160, 200)


def resnet18() -> Network:
    return image_network(timm.create_model("resnet18.a1_in1k", pretrained=True), *SIDES)


def resnet50() -> Network:
    return image_network(timm.create_model("resnet50.a1_in1k", pretrained=True), *SIDES)


def mobilenet_v2() -> Network:
    return image_network(seeded_for_images(torchvision.models.mobilenet_v2(), side=128), *SIDES)


def bert_base() -> Network:
    module = transformers.BertModel.from_pretrained("google-bert/bert-base-uncased", add_pooling_layer=False)
    return text_encoder(module, token_type_ids=integers(["batch", "tokens"], 2))


def minilm() -> Network:
    """Never exported: its ONNX file is the published one."""
    name = "sentence-transformers/all-MiniLM-L6-v2"
    module = transformers.BertModel.from_pretrained(name, add_pooling_layer=False)
    return text_encoder(module, token_type_ids=integers(["batch", "tokens"], 2))


def vit_base() -> Network:
    module = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return image_network(module, SIDES[0], output="logits")


def gpt2() -> Network:
    return decoder(transformers.GPT2LMHeadModel.from_pretrained("openai-community/gpt2"))


def whisper_tiny_encoder() -> Network:
    module = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    inputs = {"input_features": Input(["batch", 80, 3000])}
    return transformer(module, inputs, ["last_hidden_state"], [{"batch": 2}, {"batch": 1}])
