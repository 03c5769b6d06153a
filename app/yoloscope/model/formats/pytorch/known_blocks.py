"""Which block each class is, by its full name. A class of the same name in another module is somebody else's."""

from functools import partial

from yoloscope.model.formats.pytorch import anchor_based, anchor_free, attention, convolutions, outputs, stages
from yoloscope.model.formats.pytorch.activations import ACTIVATIONS, YOLOV5_ACTIVATIONS
from yoloscope.model.formats.pytorch.convolutions import in_turn
from yoloscope.model.formats.pytorch.layers import LAYERS, identity, transposed_convolution
from yoloscope.model.formats.pytorch.modules import Block

# Ultralytics took these from the yolov5 repository, so both have them.
_CONVOLUTIONS: dict[str, Block] = {
    "Conv": convolutions.conv,
    "DWConv": convolutions.conv,
    "DWConvTranspose2d": transposed_convolution,
    "GhostConv": convolutions.ghost_conv,
    "Focus": convolutions.focus,
    "Concat": stages.concat,
}
_STAGES: dict[str, Block] = {
    "Bottleneck": stages.bottleneck,
    "BottleneckCSP": stages.bottleneck_csp,
    "GhostBottleneck": stages.ghost_bottleneck,
    **dict.fromkeys(("C3", "C3x", "C3TR", "C3Ghost"), stages.c3),
    "SPP": stages.spp,
    "SPPF": stages.sppf,
    "Proto": outputs.prototypes,
}
_TRANSFORMERS: dict[str, Block] = {
    "TransformerBlock": attention.transformer_block,
    "TransformerLayer": attention.transformer_layer,
}

_ULTRALYTICS: dict[str, dict[str, Block]] = {
    "conv": {
        **_CONVOLUTIONS,
        "Conv2": convolutions.conv_with_1x1,
        "ConvTranspose": convolutions.conv_transpose,
        "LightConv": in_turn("conv1", "conv2"),
        "RepConv": convolutions.rep_conv,
        "ChannelAttention": attention.channel_attention,
        "SpatialAttention": attention.spatial_attention,
        "CBAM": in_turn("channel_attention", "spatial_attention"),
        "Index": stages.index,
    },
    "block": {
        **_STAGES,
        "DFL": anchor_free.expected_bin,
        "Proto26": outputs.pyramid_prototypes,
        "C1": stages.c1,
        "C2": stages.c2,
        **dict.fromkeys(("C2f", "C3k2", "C2fCIB", "C2fPSA"), stages.c2f),
        **dict.fromkeys(("C3k", "RepCSP"), stages.c3),
        "C3f": stages.c3f,
        "RepC3": stages.rep_c3,
        "RepBottleneck": stages.bottleneck,
        **dict.fromkeys(("RepNCSPELAN4", "ELAN1"), stages.elan),
        "SPPELAN": stages.spp_elan,
        "AConv": convolutions.smoothed_conv,
        "ADown": convolutions.smoothed_down,
        "NoDetections": identity,
        "CBLinear": stages.fan_out,
        "CBFuse": stages.fan_in,
        "SCDown": in_turn("cv1", "cv2"),
        "CIB": stages.inverted_block,
        "RepVGGDW": convolutions.rep_depthwise,
        "Attention": attention.attention,
        "PSA": attention.psa,
        "PSABlock": attention.psa_block,
        "C2PSA": attention.c2psa,
        "AAttn": attention.area_attention,
        "ABlock": attention.area_block,
        "A2C2f": stages.residual_elan,
        "ResNetBlock": stages.resnet_block,
        "ResNetLayer": in_turn("layer", skipping=("is_first",)),
        "TorchVision": stages.torchvision_backbone,
    },
    "transformer": _TRANSFORMERS,
    "head": {
        "Detect": anchor_free.detect,
        "v10Detect": anchor_free.detect,
        "Segment": anchor_free.segment,
        "Segment26": partial(anchor_free.segment, pyramid=True),
        "Pose": anchor_free.pose,
        "Pose26": partial(anchor_free.pose, plain_offsets=True),
        "OBB": anchor_free.oriented,
        "OBB26": partial(anchor_free.oriented, in_radians=True),
        "Classify": outputs.classify,
    },
}

_YOLOV5: dict[str, dict[str, Block]] = {
    "models.common": {
        **_CONVOLUTIONS,
        **_STAGES,
        **_TRANSFORMERS,
        "C3SPP": stages.c3,
        "CrossConv": stages.bottleneck,
        "Contract": convolutions.contract,
        "Expand": convolutions.expand,
        "Classify": outputs.classify,
        # The face fork's.
        "StemBlock": convolutions.stem,
        "ShuffleV2Block": stages.shuffle_unit,
        "BlazeBlock": stages.blaze_block,
        "DoubleBlazeBlock": stages.blaze_block,
    },
    "models.experimental": {
        "CrossConv": stages.bottleneck,
        "GhostConv": convolutions.ghost_conv,
        "GhostBottleneck": stages.ghost_bottleneck,
    },
    "models.yolo": {"Detect": anchor_based.detect, "Segment": anchor_based.segment},
    "utils.activations": YOLOV5_ACTIVATIONS,
}
YOLOV5_PACKAGES = ("", "yolov5.")
"""The repository's modules are at the top level, and those of its package on PyPI one level down."""

BLOCKS: dict[str, Block] = {
    **LAYERS,
    **{f"torch.nn.modules.activation.{name}": block for name, block in ACTIVATIONS.items()},
    "torch.nn.modules.activation.MultiheadAttention": attention.multihead_attention,
    **{f"torchvision.models.resnet.{name}": stages.torchvision_resnet_block for name in ("BasicBlock", "Bottleneck")},
    **{
        f"ultralytics.nn.modules.{path}": block
        for module, blocks in _ULTRALYTICS.items()
        for name, block in blocks.items()
        for path in (f"{module}.{name}", name)  # Early releases of 8.0 have them all in one module.
    },
    **{
        f"{package}{module}.{name}": block
        for package in YOLOV5_PACKAGES
        for module, blocks in _YOLOV5.items()
        for name, block in blocks.items()
    },
}
