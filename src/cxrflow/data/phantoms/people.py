"""Who the phantoms are, which machines take their radiographs, and who reads them."""

from dataclasses import dataclass, replace

from cxrflow.data.phantoms.random_stream import RandomStream


@dataclass(frozen=True)
class Vendor:
    name: str
    modality: str
    bits: int
    curve: int
    """How far its tone curve bows up (+) or down (-) from a straight line, in 256ths."""
    kvp: int
    photometric: str = "MONOCHROME2"


@dataclass(frozen=True)
class Patient:
    patient_id: str
    vendor: Vendor
    site: str
    sex: str
    age: int
    images: int
    severity: int
    label: str = ""


MAJOR_VENDORS = (
    Vendor("Avocet Imaging", "DX", bits=12, curve=0, kvp=120),
    Vendor("Bittern Medical", "CR", bits=12, curve=70, kvp=110, photometric="MONOCHROME1"),
    Vendor("Curlew X-Ray", "DX", bits=14, curve=-50, kvp=125),
    Vendor("Dunlin Systems", "CR", bits=10, curve=120, kvp=100),
)
MINOR_VENDOR = Vendor("Egret Portable", "DX", bits=12, curve=35, kvp=90)
SITES = ("North Hospital", "South Hospital", "West Clinic")
LABELS = ("normal", "bacterial", "viral") * 3 + ("normal",)
SEVERITY = (4, 115)
# Each reader's sensitivity and specificity for "viral", in percent.
READERS = {
    "simulated reader 1": (85, 75),
    "simulated reader 2": (72, 87),
    "simulated reader 3": (58, 96),
}


def enrol(count: int, seed: int) -> list[Patient]:
    """Labels alternate down the sorted list, so vendor, site, sex and age tell nothing."""
    patients = [_patient(number, RandomStream(seed, number)) for number in range(1, count + 1)]
    patients.sort(key=lambda p: (p.vendor.name, p.site, p.sex, p.age))
    labelled = [replace(p, label=LABELS[at % len(LABELS)]) for at, p in enumerate(patients)]
    return sorted(labelled, key=lambda p: p.patient_id)


def _patient(number: int, rng: RandomStream) -> Patient:
    return Patient(
        patient_id=f"P{number:04d}",
        vendor=MAJOR_VENDORS[number % 4] if number % 25 else MINOR_VENDOR,
        site=rng.pick(SITES),
        sex=rng.pick("FM"),
        age=rng.between(18, 90),
        images=rng.pick((1, 2, 2, 2, 2, 2, 2, 3, 3, 4)),
        severity=rng.between(*SEVERITY),
    )


def read(patient: Patient, rng: RandomStream) -> dict[str, int]:
    """Each reader's call on one radiograph. All of them miss the fainter opacities more often."""
    ease = 30 * (2 * patient.severity - sum(SEVERITY)) // (2 * (SEVERITY[1] - SEVERITY[0]))
    return {
        reader: int(rng.between(0, 99) < (hit + ease if patient.label == "viral" else 100 - clear))
        for reader, (hit, clear) in READERS.items()
    }
