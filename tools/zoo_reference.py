"""Records what `transformers` and `tokenizers` compute, as the yardstick for tests/zoo.

    tiny         small configs, whose weights and inputs come from a formula
    published    the folders of tools/fetch-model: outputs, continuations, token ids and the examples' results

Needs torch, torchvision, transformers and pillow.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import safetensors
import tokenizers
import torch
import transformers
from PIL import Image
from torch import Tensor

ROOT = Path(__file__).resolve().parents[1]
Record = dict[str, Any]

MOST_SAMPLES = 400
NEW_TOKENS = 64

# No setting has its default, and each epsilon is large enough to show.
BERT = {
    "model_type": "bert",
    "vocab_size": 23,
    "hidden_size": 12,
    "num_hidden_layers": 1,
    "num_attention_heads": 3,
    "intermediate_size": 20,
    "max_position_embeddings": 9,
    "type_vocab_size": 3,
    "layer_norm_eps": 0.01,
}
GPT2 = {
    "model_type": "gpt2",
    "vocab_size": 23,
    "n_embd": 12,
    "n_layer": 2,
    "n_head": 3,
    "n_positions": 9,
    "layer_norm_epsilon": 0.01,
}
LLAMA = {
    "model_type": "llama",
    "vocab_size": 23,
    "hidden_size": 24,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "intermediate_size": 20,
    "max_position_embeddings": 64,
    "rms_norm_eps": 0.01,
}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 20.0,
    "factor": 4.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 2.0,
    "original_max_position_embeddings": 20,
}
RESNET = {"model_type": "resnet", "embedding_size": 6, "hidden_sizes": [8, 12], "depths": [1, 1]}
LABELS = {"id2label": {"0": "a", "1": "b", "2": "c"}}

TINY: dict[str, tuple[str, Record]] = {
    "bert": ("BertModel", BERT | {"num_hidden_layers": 2}),
    "bert_words": ("BertForMaskedLM", BERT | {"hidden_act": "gelu_new"}),
    "bert_sequence": ("BertForSequenceClassification", BERT | LABELS | {"hidden_act": "relu"}),
    "bert_tokens": ("BertForTokenClassification", BERT),
    "gpt2": ("GPT2LMHeadModel", GPT2),
    "gpt2_untied": (
        "GPT2LMHeadModel",
        GPT2
        | {"n_inner": 10, "tie_word_embeddings": False, "activation_function": "gelu_fast"}
        | {"scale_attn_weights": False, "scale_attn_by_inverse_layer_idx": True},
    ),
    "llama": (
        "LlamaForCausalLM",
        LLAMA
        | {"num_hidden_layers": 2, "num_key_value_heads": 2, "rope_theta": 50.0, "tie_word_embeddings": True},
    ),
    "llama_linear": (
        "LlamaForCausalLM",
        LLAMA | {"attention_bias": True, "head_dim": 4, "rope_scaling": {"type": "linear", "factor": 2.0}},
    ),
    "llama_3": (
        "LlamaForCausalLM",
        LLAMA | {"mlp_bias": True, "num_key_value_heads": 1, "rope_parameters": LLAMA3_ROPE},
    ),
    "resnet": ("ResNetForImageClassification", RESNET | LABELS | {"depths": [2, 1]}),
    "resnet_basic": (
        "ResNetModel",
        RESNET | {"layer_type": "basic", "hidden_act": "silu", "downsample_in_first_stage": True},
    ),
    "resnet_early_stride": ("ResNetModel", RESNET | {"downsample_in_bottleneck": True, "num_channels": 1}),
}

SENTENCES = [
    "The cat is asleep on the sofa.",
    "A kitten naps on the couch, curled up in the afternoon sun.",
    "Interest rates rose.",
]
PROMPTS = {
    "gpt2": "The lighthouse keeper opened the door and",
    "smollm2": "<|im_start|>user\nExplain in detail how tides work.<|im_end|>\n<|im_start|>assistant\n",
}
TEXTS = [
    "",
    " ",
    "Hello, world!",
    "I'm sure they'll say it's JOHN'S, and we've won't.",
    "  two  spaces,\ta tab\r\n\r\nand trailing   ",
    "In 2024, 3.14159 cost $1,000,000 (\u00bd off; x\u00b2 + \u0663\u0664)",
    "Caf\u00e9 cafe\u0301 \u00c5ngstr\u00f6m Stra\u00dfe \u0130stanbul \u039f\u0394\u039f\u03a3 \ufb01n",
    "\u4eca\u65e5\u306f\u6771\u4eac\u3002 \ud55c\uad6d\uc5b4 \u0939\u093f\u0928\u094d\u0926\u0940 \U00020000",
    "\U0001f600 \U0001f469\u200d\U0001f52c \u2764\ufe0f",
    "no\u00a0break\u2003em\u2028line\u0085next\u200bzero\u00adsoft\x0b\x0c \x00\x1b\ufffd\ue000\u0378end",
    "\u201cQuoted\u201d \u2014 a_b^c`d|e~f \u00bfqu\u00e9? \u2260 \u20ac",
    "def f(x):\n    return x ** 2  # unaffable\n",
    "[CLS] a[MASK]b [mask] <|endoftext|>x <|im_start|> <|im_end",
    "a" * 100 + " " + "a" * 101 + " " + "=" * 70,
]


def formula(name: str, shape: list[int]) -> Tensor:
    """Exact in f16 and bf16. A norm's scales and variances lie around 1."""
    seed = sum((place + 1) * byte for place, byte in enumerate(name.encode()))
    i = torch.arange(torch.Size(shape).numel())
    centre = 1 if len(shape) == 1 and name.endswith(("weight", "running_var")) else 0
    return (((7 * i * i + seed // 97 * i + seed) % 97 - 48) / 128 + centre).reshape(shape)


def sample(tensor: Tensor) -> Record:
    """Every `step`th element, where the step shares no factor with a likely size."""
    step = next(step for step in (1, 7, 37, 211, 4999) if tensor.numel() <= step * MOST_SAMPLES)
    values = [float(f"{value:.6g}") for value in tensor.flatten()[::step].tolist()]
    largest = float(f"{tensor.abs().max().item():.6g}")
    return {"shape": list(tensor.shape), "largest": largest, "step": step, "values": values}


def run(model: torch.nn.Module, inputs: dict[str, Tensor]) -> Record:
    """A float input is recorded as its shape alone, and must come from the formula."""
    outputs = {name: value for name, value in model(**inputs).items() if isinstance(value, Tensor)}
    return {
        "inputs": {
            name: {"shape": list(x.shape)}
            | ({} if x.is_floating_point() else {"values": x.flatten().tolist()})
            for name, x in inputs.items()
        },
        "outputs": {name: sample(value) for name, value in outputs.items()},
    }


def tiny_inputs(config: Record) -> dict[str, Tensor]:
    if config["model_type"] == "resnet":
        return {"pixel_values": formula("pixel_values", [2, config.get("num_channels", 3), 21, 26])}
    i = torch.arange(14).reshape(2, 7)
    inputs = {"input_ids": (i * i + 3 * i + 5) % config["vocab_size"]}
    if config["model_type"] == "bert":
        inputs |= {"attention_mask": (i < 11).long(), "token_type_ids": i // 2 % 3}
    return inputs


def tiny_case(architecture: str, settings: Record) -> Record:
    """The weights are those that `save_pretrained` writes, under its names."""
    config = settings | {"architectures": [architecture]}
    text = json.dumps(config)
    model = getattr(transformers, architecture)(transformers.AutoConfig.for_model(**json.loads(text)))
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder, save_original_format=False)
        with safetensors.safe_open(Path(folder) / "model.safetensors", "pt") as file:
            shapes = {key: file.get_slice(key).get_shape() for key in sorted(file.keys())}
    tensors = model.state_dict()
    for key, shape in shapes.items():
        tensors[key].copy_(formula(key, shape))
    return {"config": text, "weights": shapes} | run(model.eval(), tiny_inputs(config))


def fetch(name: str) -> Path:
    command = [str(ROOT / "tools/fetch-model"), name]
    return Path(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip())


def read_tokenizer(folder: Path) -> tokenizers.Tokenizer:
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def token_ids(tokenizer: tokenizers.Tokenizer) -> Record:
    return {str(number): tokenizer.encode(text).ids for number, text in enumerate(TEXTS)}


def encoder_case(name: str) -> Record:
    folder = fetch(name)
    tokenizer = read_tokenizer(folder)
    record = {"texts": TEXTS, "ids": token_ids(tokenizer), "sentences": SENTENCES}
    tokenizer.enable_padding()
    rows = tokenizer.encode_batch(SENTENCES)
    ids, mask = torch.tensor([row.ids for row in rows]), torch.tensor([row.attention_mask for row in rows])
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": torch.zeros_like(ids)}
    model = transformers.AutoModel.from_pretrained(folder)
    means = (model(**inputs).last_hidden_state * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
    cosines = torch.cosine_similarity(means[:, None], means[None], dim=-1)
    return record | {"cosines": sample(cosines)["values"]} | run(model, inputs)


def decoder_case(name: str) -> Record:
    folder = fetch(name)
    tokenizer = read_tokenizer(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    prompt = torch.tensor([tokenizer.encode(PROMPTS[name]).ids])
    whole = model.generate(
        prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=NEW_TOKENS, do_sample=False
    )
    new = whole[0, prompt.shape[1] :].tolist()
    assert len(new) == NEW_TOKENS, f"{name} ends its text early"
    record = {"texts": TEXTS, "ids": token_ids(tokenizer), "prompt": PROMPTS[name], "greedy_ids": new}
    return record | {"greedy_text": tokenizer.decode(new)} | run(model, {"input_ids": prompt})


def chessboard() -> Image.Image:
    """What tests/zoo/examples_test.cpp draws."""
    image = Image.new("RGB", (500, 340))
    for y in range(image.height):
        for x in range(image.width):
            image.putpixel((x, y), (240, 220, x // 2) if (x // 43 + y // 43) % 2 else (y // 3, 40, 20))
    return image


def image_case(name: str) -> Record:
    folder = fetch(name)
    model = transformers.AutoModelForImageClassification.from_pretrained(folder)
    pixels = transformers.AutoImageProcessor.from_pretrained(folder)(chessboard(), return_tensors="pt")
    best = model(**pixels).logits[0].softmax(-1).topk(5)
    labels = [model.config.id2label[number] for number in best.indices.tolist()]
    record = {"labels": labels, "probabilities": sample(best.values)["values"]}
    return record | run(model, {"pixel_values": formula("pixel_values", [1, 3, 224, 224])})


def write(name: str, cases: dict[str, Record]) -> None:
    """JSON, with a line for each field of a case."""

    def block(record: Record) -> str:
        lines = (f'  "{key}": {json.dumps(value, separators=(",", ":"))}' for key, value in record.items())
        return "{\n" + ",\n".join(lines) + "\n}"

    text = ",\n".join(f'"{case}": {block(record)}' for case, record in cases.items())
    (ROOT / f"tests/zoo/{name}_expected.json").write_text("{\n" + text + "\n}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=["tiny", "published"])
    parts = parser.parse_args().parts
    torch.set_grad_enabled(False)
    if "tiny" in parts:
        write("tiny", {name: tiny_case(*case) for name, case in TINY.items()})
    if "published" in parts:
        makers = {
            "minilm-bert": encoder_case,
            "gpt2": decoder_case,
            "smollm2": decoder_case,
            "resnet-50": image_case,
        }
        write("published", {name: make(name) for name, make in makers.items()})


if __name__ == "__main__":
    main()
