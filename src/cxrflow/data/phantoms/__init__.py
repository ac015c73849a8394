"""Drawn chest radiographs with known answers, byte for byte the same on every machine."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from joblib import cpu_count

from cxrflow import atomic
from cxrflow.data.phantoms.chest import draw_chest
from cxrflow.data.phantoms.files import Attributes, dicom_bytes, mask_bytes
from cxrflow.data.phantoms.outlines import outline
from cxrflow.data.phantoms.people import Patient, Vendor, enrol, read
from cxrflow.data.phantoms.random_stream import Field, RandomStream
from cxrflow.errors import InputError
from cxrflow.outputs import output_folder
from cxrflow.progress import progress

PATIENTS = 260
SOP_CLASSES = {"CR": "1.2.840.10008.5.1.4.1.1.1", "DX": "1.2.840.10008.5.1.4.1.1.1.1"}
COLUMNS = {
    "manifest": "path,patient_id,label,vendor,site,view,sex,age,study_date,mask",
    "boxes": "image_id,x,y,width,height",
    "calls": "image_id,reader,call",
    "reader_boxes": "image_id,reader,label,x,y,width,height",
}


@dataclass(frozen=True)
class Exposure:
    patient: Patient
    name: str
    day: date
    view: str


def draw_phantoms(folder: Path, *, patients: int = PATIENTS, seed: int = 0, size: int = 256) -> int:
    """Fill a new folder with DICOM files of about `size` pixels a side, and return their number.

    Beside them go `manifest.csv`, lung masks, the opacities' `boxes.csv`, and simulated readers'
    `calls.csv` and `reader_boxes.csv`.
    """
    folder = Path(folder).resolve()
    if patients < 1:
        raise InputError("bad_value", f"Cannot draw {patients} patients. Ask for at least one.")
    exposures = [each for patient in enrol(patients, seed) for each in _exposures(patient, seed)]
    lines = {table: [columns] for table, columns in COLUMNS.items()}
    # Shading in NumPy and writing both release the GIL.
    with output_folder(folder) as scratch, ThreadPoolExecutor(cpu_count()) as pool:
        (scratch / "images").mkdir(parents=True)
        (scratch / "masks").mkdir()
        drawn = pool.map(lambda exposure: _draw(exposure, scratch, seed, size), exposures)
        for tables in progress(drawn, "drawing", len(exposures)):
            for table, rows in tables.items():
                lines[table] += [",".join(map(str, row)) for row in rows]
        for table, text in lines.items():
            atomic.write_text(scratch / f"{table}.csv", "\n".join(text) + "\n")
    return len(exposures)


def _exposures(patient: Patient, seed: int) -> list[Exposure]:
    rng = RandomStream(seed, patient.patient_id, "visits")
    day, exposures = date(2020, 1, 1) + timedelta(rng.between(0, 700)), []
    for number in range(1, patient.images + 1):
        view = rng.pick(("PA", "PA", "AP"))
        exposures.append(Exposure(patient, f"{patient.patient_id}_{number}", day, view))
        day += timedelta(rng.between(1, 5))
    return exposures


def _draw(exposure: Exposure, folder: Path, seed: int, size: int) -> dict[str, list[tuple]]:
    """Write one radiograph and its lung mask, and return its rows of each table."""
    who, rng = exposure.patient, RandomStream(seed, exposure.name)
    width = size * rng.between(82, 102) // 100
    chest = draw_chest(
        f"{seed}/{who.patient_id}",
        f"{seed}/{exposure.name}",
        shape=(width * rng.pick((95, 104, 107, 110)) // 100, width),
        label=who.label,
        severity=who.severity * rng.between(75, 125) // 100,
        view=exposure.view,
    )
    path, mask = f"images/{exposure.name}.dcm", f"masks/{exposure.name}.png"
    attributes = _header(exposure, rng) | _pixels(chest.attenuation, who.vendor, rng)
    (folder / path).write_bytes(dicom_bytes(attributes))
    (folder / mask).write_bytes(mask_bytes(chest.lungs))
    about = (who.vendor.name, who.site, exposure.view, who.sex, who.age, exposure.day)
    return {
        "manifest": [(path, who.patient_id, who.label, *about, mask)],
        "boxes": [(path, *box) for box in chest.boxes],
        "calls": [(path, *call) for call in read(who, rng).items()],
        "reader_boxes": [(path, *row) for row in outline(chest, who.label, exposure.name)],
    }


def _header(exposure: Exposure, rng: RandomStream) -> Attributes:
    patient, vendor = exposure.patient, exposure.patient.vendor
    return {
        "ImageType": "ORIGINAL\\PRIMARY",
        "SOPClassUID": SOP_CLASSES[vendor.modality],
        "SOPInstanceUID": rng.uid(),
        "StudyInstanceUID": rng.uid(),
        "SeriesInstanceUID": rng.uid(),
        "StudyDate": f"{exposure.day:%Y%m%d}",
        "StudyTime": f"{rng.between(7, 19):02d}{rng.between(0, 59):02d}00",
        "AccessionNumber": f"A{exposure.name[1:].replace('_', '')}",
        "Modality": vendor.modality,
        "Manufacturer": vendor.name,
        "ManufacturerModelName": f"{vendor.name[0]}{vendor.bits}",
        "InstitutionName": patient.site,
        "PatientName": "PHANTOM",
        "PatientID": patient.patient_id,
        "PatientSex": patient.sex,
        "PatientAge": f"{patient.age:03d}Y",
        "BodyPartExamined": "CHEST",
        "ViewPosition": exposure.view,
        "KVP": vendor.kvp + 5 * rng.between(-1, 1),
        "ExposureInuAs": 100 * rng.between(12, 40),
    }


def _pixels(attenuation: Field, vendor: Vendor, rng: RandomStream) -> Attributes:
    """The exposure's own contrast and brightness, then the vendor's curve, depth and polarity."""
    top = (1 << vendor.bits) - 1
    shade = attenuation.astype(np.int64) * rng.between(60, 72) + rng.between(1000, 5000)
    shade = np.clip(shade, 0, 65535)
    shade += shade * (65535 - shade) * vendor.curve >> 24
    values = shade >> (16 - vendor.bits)
    if vendor.photometric == "MONOCHROME1":
        values = top - values
    return {
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": vendor.photometric,
        "Rows": values.shape[0],
        "Columns": values.shape[1],
        "BitsAllocated": 16,
        "BitsStored": vendor.bits,
        "HighBit": vendor.bits - 1,
        "PixelRepresentation": 0,
        "WindowCenter": (top + 1) // 2,
        "WindowWidth": top + 1,
        "PixelData": values.astype("<u2").tobytes(),
    }
