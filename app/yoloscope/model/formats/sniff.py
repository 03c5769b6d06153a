"""Files that are given as models and are something else, told by their first bytes."""

import re
from pathlib import Path

from yoloscope.errors import InputError
from yoloscope.system.documents import read_bytes

UNREADABLE_SUFFIXES = {
    ".engine": "a TensorRT engine",
    ".trt": "a TensorRT engine",
    ".mlmodel": "a Core ML model",
    ".mlpackage": "a Core ML model",
    ".h5": "a Keras model",
    ".keras": "a Keras model",
    ".param": "an NCNN model",
    ".rknn": "an RKNN model",
    ".hef": "a Hailo model",
    ".mnn": "an MNN model",
    ".pte": "an ExecuTorch model",
    ".ort": "an ONNX Runtime model",
}
_WEB_PAGE = re.compile(
    rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?<(!doctype html|html|head|body)", re.I | re.S
)
_SERVER_ERROR = re.compile(rb'\s*(\{\s*"(error|message)"|(<\?xml[^>]*>\s*)?<Error>|(404:? |Entry )?not found)', re.I)
_MEDIA = re.compile(rb"\xff\xd8\xff[\xdb\xe0-\xef]|\x89PNG\r\n|GIF8[79]a|RIFF|\x1aE\xdf\xa3|....ftyp", re.S)
_ARCHIVE = (b"PK\x03\x04", b"\x1f\x8b\x08", b"7z\xbc\xaf", b"Rar!")


def first_bytes(path: Path) -> bytes:
    return read_bytes(path, 1024)


def refuse_placeholder(path: Path) -> None:
    """Raise for what a failed download leaves under a model's name."""
    start, name = first_bytes(path), path.name
    if not start:
        raise InputError(f"{name} is empty.", "Download or export it again.")
    if start.startswith(b"version https://git-lfs"):
        raise InputError(
            f"{name} is a Git LFS pointer: a short note that stands for the model, not the model.",
            "Run `git lfs install` and `git lfs pull` in its repository, or download the file from its web page.",
        )
    if _WEB_PAGE.match(start):
        raise InputError(
            f"{name} is an HTML web page that was saved under a model's name.",
            "Download it again with the page's Download or Raw button.",
        )
    if _SERVER_ERROR.match(start):
        raise InputError(
            f"{name} holds a server's error message, not a model.", "Check the address and download it again."
        )


def refuse_other_kind(path: Path) -> None:
    """Raise for a file that is plainly of a kind that no reader takes."""
    start, suffix, name = first_bytes(path), path.suffix.lower(), path.name
    if suffix in UNREADABLE_SUFFIXES:
        raise InputError(
            f"{name} is {UNREADABLE_SUFFIXES[suffix]}, which OpenVINO cannot read.",
            "Export the trained model again as OpenVINO IR or ONNX.",
        )
    if start.startswith(_ARCHIVE):
        raise InputError(f"{name} is an archive.", "Unpack it, and name the model file or folder inside.")
    if _MEDIA.match(start):
        raise InputError(f"{name} is a picture or a video, not a model.", "Give it as the source instead.")
