"""Networks that PyTorch has exported, which are kept in .cache/models/exports until someone deletes them."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from contender import Files
from process import ROOT, output_of

EXPORTS = ROOT / ".cache/models/exports"
EXPORTERS = ("torchscript", "dynamo")

# Each is a function in networks/published.py or networks/small.py. Importing those takes PyTorch.
PUBLISHED = ("resnet18", "resnet50", "mobilenet_v2", "bert_base", "vit_base", "gpt2", "whisper_tiny_encoder")
SMALL = (
    *("efficientnet", "convnext", "swin", "shufflenet", "densenet", "deeplab", "segformer"),
    *("roberta", "deberta", "t5", "bart", "llama", "clip", "wav2vec2", "bert", "vit", "gpt"),
)


@dataclass(frozen=True)
class Export:
    network: str
    exporter: str = EXPORTERS[0]

    @staticmethod
    def named(name: str) -> "Export":
        network, _, exporter = name.partition("-")
        if network not in (*PUBLISHED, *SMALL) or exporter not in EXPORTERS:
            raise ValueError(name)
        return Export(network, exporter)

    @property
    def name(self) -> str:
        return f"{self.network}-{self.exporter}"

    @property
    def folder(self) -> Path:
        return EXPORTS / self.name

    @property
    def model(self) -> Path:
        return self.folder / "model.onnx"

    def cases(self) -> list[Files]:
        """Sample inputs, each set of other sizes."""
        return [
            Files(self.model, {path.stem: path for path in sorted(case.glob("*.npy"))})
            for case in sorted(self.folder.glob("case_*"))
        ]


def make_missing(exports: Sequence[Export]) -> None:
    """In a process of its own, so that PyTorch is not loaded beside what is measured."""
    if missing := [export.name for export in exports if not export.folder.is_dir()]:
        print(f"exporting {', '.join(missing)}", file=sys.stderr)
        output_of([sys.executable, Path(__file__).with_name("export.py"), *missing])
