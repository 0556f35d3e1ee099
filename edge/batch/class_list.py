"""class_names.txt, which says what the values in the masks are when a model has classes of its own."""

from pathlib import Path

from edge.atomic import write_atomically
from edge.batch.receipts import RECEIPT_FOLDER
from edge.errors import OrchardError
from edge.vision.classes import ClassTable


def write_class_list(out: Path, table: ClassTable) -> None:
    """A hidden copy tells our list from a user's, which may be what explains their own masks in the same folder."""
    path, copy = out / "class_names.txt", out / RECEIPT_FOLDER / ".class_names.txt"
    is_ours = path.exists() and copy.exists() and path.read_bytes() == copy.read_bytes()
    if not table.own:
        if is_ours:  # of another model
            path.unlink()
        return
    content = "".join(f"{name}\n" for name in table.names).encode()
    if path.exists() and not is_ours:
        if path.read_bytes().split() == content.split():
            return
        raise OrchardError(f"{path} names other classes than the model's; choose another --out")
    write_atomically(copy, content)
    write_atomically(path, content)
