"""Darknet's forward pass as plain NumPy loops, sharing nothing with the product. It makes up its weights as it goes."""

import itertools

import numpy as np

ACTIVATIONS = {
    "linear": lambda x: x,
    "leaky": lambda x: np.where(x > 0, x, 0.1 * x),
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "swish": lambda x: x / (1 + np.exp(-x)),
    "mish": lambda x: x * np.tanh(np.log1p(np.exp(x))),
    "tanh": np.tanh,
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
}


def forward(layers, picture):
    """`layers` are (kind, options). Returns the input of each [yolo] or [region], and the weights in file order."""
    random, stored, outputs, heads, x = np.random.default_rng(1), [], [], [], picture.astype(np.float64)

    def draw(*shape, least=-0.6):
        stored.append(random.uniform(least, 0.6, shape).astype("<f4"))
        return stored[-1]

    for kind, options in layers:
        if kind == "convolutional":
            x = _convolve(x, options, draw)
        elif kind in ("maxpool", "local_avgpool"):
            x = _pool(x, options, np.max if kind == "maxpool" else np.mean)
        elif kind == "avgpool":
            x = x.mean((1, 2), keepdims=True)
        elif kind == "route":
            parts = [np.split(outputs[index], options.get("groups", 1)) for index in options["layers"]]
            x = np.concatenate([part[options.get("group_id", 0)] for part in parts])
        elif kind == "shortcut":
            x = x.copy()
            for index in options["from"]:
                for channel in range(min(len(x), len(outputs[index]))):
                    x[channel] += outputs[index][channel]
        elif kind in ("sam", "scale_channels"):
            x = x * outputs[options["from"][0]]
        elif kind == "upsample":
            x = x.repeat(options["stride"], 1).repeat(options["stride"], 2) * options.get("scale", 1)
        elif kind in ("reorg", "reorg3d"):
            x = _reorg(x, options["stride"], old=kind == "reorg")
        elif kind in ("yolo", "region"):
            heads.append(x)
        x = ACTIVATIONS[options.get("activation", "linear")](x)
        outputs.append(x)
    return heads, b"".join(block.tobytes() for block in stored)


def _convolve(x, options, draw):
    filters, size, stride = options["filters"], options["size"], options.get("stride", 1)
    groups, dilation = options.get("groups", 1), options.get("dilation", 1)
    bias = draw(filters, 1, 1)
    if options.get("batch_normalize"):
        scale, mean, variance = draw(filters, 1, 1), draw(filters, 1, 1), draw(filters, 1, 1, least=0.05)
    kernel = draw(filters, len(x) // groups, size, size)
    pad, reach = dilation * (size // 2 if options.get("pad") else options.get("padding", 0)), dilation * (size - 1) + 1
    padded = np.pad(x, ((0, 0), (pad, pad), (pad, pad)))
    y = np.zeros((filters, *((side - reach) // stride + 1 for side in padded.shape[1:])))
    for number, row, column in np.ndindex(y.shape):
        group = np.split(padded, groups)[number // (filters // groups)]
        top, left = row * stride, column * stride
        y[number, row, column] = (
            group[:, top : top + reach : dilation, left : left + reach : dilation] * kernel[number]
        ).sum()
    return ((y - mean) / np.sqrt(variance + 1e-5) * scale if options.get("batch_normalize") else y) + bias


def _pool(x, options, reduce):
    size, stride = options["size"], options["stride"]
    pad = options.get("padding", size - 1)
    y = np.zeros((len(x), *((side + pad - size) // stride + 1 for side in x.shape[1:])))
    for row, column in np.ndindex(y.shape[1:]):
        top, left = row * stride - pad // 2, column * stride - pad // 2
        y[:, row, column] = reduce(x[:, max(top, 0) : top + size, max(left, 0) : left + size], axis=(1, 2))
    return y


def _reorg(x, stride, old):
    """One index walk serves both: the old layer runs it over its input's shape, the new one over its output's."""
    shape = (len(x) * stride**2, x.shape[1] // stride, x.shape[2] // stride)
    channels, height, width = x.shape if old else shape
    source = x.reshape(channels // stride**2, height * stride, width * stride)
    y = np.zeros((channels, height, width))
    for channel, row, column in itertools.product(range(channels), range(height), range(width)):
        offset, inner = divmod(channel, len(source))
        y[channel, row, column] = source[inner, row * stride + offset // stride, column * stride + offset % stride]
    return y.reshape(shape)
