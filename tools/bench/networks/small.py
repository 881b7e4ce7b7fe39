"""More architectures, each with few and narrow layers and seeded weights, so that it exports quickly."""

import transformers
from torchvision import models
from torchvision.models.convnext import CNBlockConfig
from torchvision.models.efficientnet import FusedMBConvConfig, MBConvConfig

from .network import (
    Input,
    Network,
    decoder,
    image_network,
    integers,
    text_encoder,
    text_inputs,
    transformer,
)
from .seeding import seeded, seeded_for_images

SIDES = (64, 96), (83, 70)
VOCABULARY = 200
LAYERS = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 4}
TEXT = {**LAYERS, "vocab_size": VOCABULARY, "max_position_embeddings": 128}


def efficientnet() -> Network:
    blocks = [
        FusedMBConvConfig(2, 3, 1, 16, 16, 1),
        MBConvConfig(4, 3, 2, 16, 24, 2),
        MBConvConfig(6, 5, 2, 24, 40, 2),
    ]
    return image_network(seeded_for_images(models.EfficientNet(blocks, dropout=0.2, num_classes=50)), *SIDES)


def convnext() -> Network:
    blocks = [CNBlockConfig(24, 48, 1), CNBlockConfig(48, None, 2)]
    return image_network(seeded(models.ConvNeXt(blocks, num_classes=50)), *SIDES)


def swin() -> Network:
    module = models.SwinTransformer([4, 4], 24, [2, 2], [2, 4], [5, 5], num_classes=50)
    return image_network(seeded(module), SIDES[0])


def shufflenet() -> Network:
    module = models.ShuffleNetV2([2, 2, 2], [24, 36, 72, 116, 128], num_classes=50)
    return image_network(seeded_for_images(module), *SIDES)


def densenet() -> Network:
    module = models.DenseNet(growth_rate=12, block_config=(3, 3), num_init_features=24, num_classes=50)
    return image_network(seeded_for_images(module), *SIDES)


def deeplab() -> Network:
    """Dilated convolutions, and resizing to a size that is known only at run time."""
    backbone = models.ResNet(
        models.resnet.Bottleneck, [1, 1, 2, 1], width_per_group=4, groups=4,
        replace_stride_with_dilation=[False, True, True],
    )  # fmt: skip
    module = models.segmentation.DeepLabV3(
        models._utils.IntermediateLayerGetter(backbone, {"layer3": "out"}),
        models.segmentation.deeplabv3.DeepLabHead(1024, 5, atrous_rates=(3,)),
    )
    return image_network(seeded_for_images(module), *SIDES, output="out")


def segformer() -> Network:
    config = transformers.SegformerConfig(
        num_encoder_blocks=2, depths=[1, 1], sr_ratios=[4, 1], hidden_sizes=[16, 32], patch_sizes=[7, 3],
        strides=[4, 2], num_attention_heads=[1, 2], mlp_ratios=[2, 2], decoder_hidden_size=32, num_labels=5,
    )  # fmt: skip
    module = transformers.SegformerForSemanticSegmentation(config)
    return image_network(seeded_for_images(module), *SIDES, output="logits")


def roberta() -> Network:
    module = transformers.RobertaForSequenceClassification(transformers.RobertaConfig(**TEXT, num_labels=20))
    return text_encoder(seeded(module), "logits")


def deberta() -> Network:
    config = transformers.DebertaV2Config(
        **TEXT, relative_attention=True, position_buckets=16, pos_att_type=["p2c", "c2p"],
        position_biased_input=False, norm_rel_ebd="layer_norm", share_att_key=True,
    )  # fmt: skip
    return text_encoder(seeded(transformers.DebertaV2Model(config)))


def translator(module: transformers.PreTrainedModel) -> Network:
    inputs = {**text_inputs(VOCABULARY), "decoder_input_ids": integers(["batch", "targets"], VOCABULARY)}
    cases = [{"batch": 2, "tokens": 11, "targets": 6}, {"batch": 1, "tokens": 37, "targets": 21}]
    return transformer(seeded(module), inputs, ["logits"], cases)


def t5() -> Network:
    config = transformers.T5Config(
        vocab_size=VOCABULARY, d_model=64, d_kv=16, d_ff=96, num_layers=2, num_decoder_layers=1, num_heads=4,
        feed_forward_proj="gated-gelu",
    )  # fmt: skip
    return translator(transformers.T5ForConditionalGeneration(config))


def bart() -> Network:
    sizes = {"layers": 1, "attention_heads": 4, "ffn_dim": 96}
    halves = {f"{half}_{key}": size for half in ("encoder", "decoder") for key, size in sizes.items()}
    config = transformers.BartConfig(vocab_size=VOCABULARY, d_model=64, **halves)
    return translator(transformers.BartForConditionalGeneration(config))


def llama() -> Network:
    config = transformers.LlamaConfig(**TEXT, num_key_value_heads=2)
    return decoder(seeded(transformers.LlamaForCausalLM(config)))


def clip() -> Network:
    config = transformers.CLIPConfig(
        text_config={**TEXT, "num_hidden_layers": 1, "bos_token_id": 0, "eos_token_id": 2},
        vision_config={**LAYERS, "num_hidden_layers": 1, "image_size": 48, "patch_size": 16},
        projection_dim=32,
    )
    inputs = {**text_inputs(VOCABULARY), "pixel_values": Input(["images", 3, 48, 48])}
    cases = [{"batch": 2, "tokens": 11, "images": 3}, {"batch": 4, "tokens": 37, "images": 1}]
    outputs = ["logits_per_image", "text_embeds", "image_embeds"]
    return transformer(seeded(transformers.CLIPModel(config)), inputs, outputs, cases)


def wav2vec2() -> Network:
    config = transformers.Wav2Vec2Config(
        **LAYERS, conv_dim=[24, 24, 24], conv_stride=[5, 2, 2], conv_kernel=[10, 3, 2],
        num_conv_pos_embeddings=16, num_conv_pos_embedding_groups=4,
    )  # fmt: skip
    inputs = {"input_values": Input(["batch", "samples"])}
    cases = [{"batch": 2, "samples": 800}, {"batch": 1, "samples": 1357}]
    return transformer(seeded(transformers.Wav2Vec2ForCTC(config)), inputs, ["logits"], cases)


def bert() -> Network:
    return text_encoder(seeded(transformers.BertModel(transformers.BertConfig(**TEXT))))


def vit() -> Network:
    config = transformers.ViTConfig(**LAYERS, image_size=64, num_labels=50)
    return image_network(seeded(transformers.ViTForImageClassification(config)), (64, 64), output="logits")


def gpt() -> Network:
    config = transformers.GPT2Config(vocab_size=VOCABULARY, n_embd=64, n_layer=2, n_head=4)
    return decoder(seeded(transformers.GPT2LMHeadModel(config)))
