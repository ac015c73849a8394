"""Radiographs at 1024 px with a VGG Image Annotator 2 project, for readers to draw on."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from cxrflow.atomic import write_json
from cxrflow.data.radiograph import read_radiograph
from cxrflow.progress import progress

SIZE = 1024
PROJECT = "project.json"


def export_for_via(files: Mapping[str, Path], folder: Path) -> None:
    """Write each file under its key. The project states each copy's size, so boxes map back."""
    folder.mkdir()
    images: dict[str, Any] = {}
    # In the order of their new names, so that the files' times give nothing away.
    for name in progress(sorted(files), "exporting", len(files)):
        picture = ImageOps.contain(Image.fromarray(read_radiograph(files[name])), (SIZE, SIZE))
        picture.save(copy := folder / f"{name}.png", compress_level=1)
        size = copy.stat().st_size
        about = {"reviewed": "", "image_width": picture.width, "image_height": picture.height}
        entry = {"filename": copy.name, "size": size, "regions": [], "file_attributes": about}
        images[f"{copy.name}{size}"] = entry
    text = {"type": "text", "description": "", "default_value": ""}
    done = {"type": "radio", "description": "", "options": {"yes": ""}, "default_options": {}}
    attributes = {"reviewed": done, "image_width": text, "image_height": text}
    settings = {"ui": {}, "core": {"default_filepath": "./"}, "project": {"name": "boxes"}}
    project = {
        "_via_settings": settings,
        "_via_img_metadata": images,
        "_via_attributes": {"region": {"label": text}, "file": attributes},
        "_via_image_id_list": list(images),
    }
    write_json(folder / PROJECT, project)
