"""Files that are given as models and are something else, told by their first bytes."""

import re
from pathlib import Path

from yoloscope.errors import InputError
from yoloscope.system.documents import read_bytes
from yoloscope.system.shell import quoted

CHECKPOINT_SUFFIXES = (".pt", ".pth", ".ckpt", ".torchscript")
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


def refuse_impostor(path: Path) -> None:
    """Raise for a file that plainly holds no model that can be read. A checkpoint is never unpickled."""
    start, suffix, name = read_bytes(path, 1024), path.suffix.lower(), path.name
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
    is_zipped_checkpoint = start.startswith(b"PK") and b"data.pkl" in start
    is_old_checkpoint = start.startswith(b"\x80\x02\x8a\nl\xfc\x9cF")
    if suffix in CHECKPOINT_SUFFIXES or is_zipped_checkpoint or is_old_checkpoint:
        raise _checkpoint_error(path)
    if suffix in UNREADABLE_SUFFIXES:
        raise InputError(
            f"{name} is {UNREADABLE_SUFFIXES[suffix]}, which OpenVINO cannot read.",
            "Export the trained model again as OpenVINO IR or ONNX.",
        )
    if suffix == ".bin":
        return  # Raw weights may begin with any bytes.
    if start.startswith(_ARCHIVE):
        raise InputError(f"{name} is an archive.", "Unpack it, and name the model file or folder inside.")
    if _MEDIA.match(start):
        raise InputError(f"{name} is a picture or a video, not a model.", "Give it as the source instead.")


def format_by_content(path: Path) -> str | None:
    """The format that a file's first bytes show, whatever it is named."""
    start = read_bytes(path, 1024)
    if start[4:8] == b"TFL3":
        return "TFLite"
    if re.match(rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<net\b", start):
        return "IR"
    if path.suffix.lower() not in (".pb", ".bin") and re.match(rb"\x08[\x03-\x1f]\x12[\x01-\x40][A-Za-z]", start):
        return "ONNX"
    return None


def _checkpoint_error(path: Path) -> InputError:
    export = quoted(["yolo", "export", f"model={path}", "format=openvino"])
    return InputError(
        f"{path.name} is a PyTorch checkpoint. Opening one can run any code, so yoloscope does not.",
        "If you trust it, export it with the program that trained it. For Ultralytics:\n"
        f"  pip install ultralytics\n  {export}\n"
        f"Then open the folder {path.stem}_openvino_model.",
    )
