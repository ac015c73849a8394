"""A frontal chest, drawn in integers so that no machine rounds it differently.

The body's frame has x to the viewer's right of the spine and y down from the apices; a lung is
about 600 long. Weights run from 0 to 256, and attenuation from 0 (air) to about 1000.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cxrflow.data.phantoms.random_stream import Field, RandomStream

Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Chest:
    attenuation: Field
    lungs: NDArray[np.bool_]
    boxes: list[Box]


def draw_chest(
    patient: str, exposure: str, *, shape: tuple[int, int], label: str, severity: int, view: str
) -> Chest:
    """`patient` seeds the anatomy and the disease; `exposure` the pose, breath and noise."""
    body, shot = RandomStream(patient, "body"), RandomStream(exposure, "shot")
    x, y = _pose(shape, body, shot)
    half_width = body.between(340, 400)
    base = body.between(540, 610) + shot.between(-45, 45)
    turn = shot.between(-22, 22)

    heart_width = body.between(140, 175) + 18 * (view == "AP") + shot.between(-8, 8)
    heart = _oval(x, y, (58 + turn, base - 60), (heart_width, body.between(160, 190)), edge=70)
    vessels = np.maximum(
        _ramp(body.between(52, 66) + y // 14 - abs(x - turn // 2 - y // 30), 44),
        _oval(x, y, (48 + turn, body.between(160, 200)), (50, 56), edge=190),
    )
    middle = np.maximum(heart, vessels)
    outer = _oval(abs(x), y, (105, 520), (half_width - 105, 520), edge=26, square=True)
    above = _ramp(_diaphragm(x, base, half_width) - y, 18)
    lungs = _both(_both(outer, above), 256 - middle)

    # The lungs stretch with the breath, so their markings slide behind the ribs.
    lung_x, lung_y = x * 370 // half_width - turn, y * 580 // base
    opacities = OPACITIES[label](
        lung_x, lung_y, RandomStream(patient, "disease"), RandomStream(exposure, "disease")
    )
    opacities = [_both(opacity, lungs) for opacity in opacities]
    inside = _markings(lung_x, lung_y, body, shot) + sum(opacities) * severity // 256

    flesh = _flesh(x, y, half_width, body)
    attenuation = (
        flesh * (body.between(400, 470) + np.clip(y, 0, 760) // 4) // 256
        + _both(flesh, np.maximum(_both(middle, _ramp(y + 40, 200)), 256 - above)) * 150 // 256
        + lungs * (inside - body.between(250, 290) - np.clip(y, 0, 760) // 6) // 256
        + _bones(x, y, outer, half_width, body, shot)
        - _both(_ramp(16 - abs(x - turn // 2), 10), _ramp(230 - y, 70)) * 90 // 256
        - _oval(x, y, (shot.between(140, 210), base + 85), (62, 34), edge=200)
        * shot.between(0, 150)
        // 256
        + _clouds(x, y, 130, body) * flesh // 1200
        + (shot.field(*shape) + shot.field(*shape)) * shot.between(10, 22) // 128
    )
    return Chest(attenuation, lungs > 128, [box for each in opacities if (box := _box(each > 64))])


def _pose(shape: tuple[int, int], body: RandomStream, shot: RandomStream) -> tuple[Field, Field]:
    """Each pixel's place in the body, which is off centre, tilted and bent a little."""
    rows, columns = np.indices(shape, np.int32)
    span = body.between(960, 1030) + shot.between(-40, 40)
    across = (2 * columns - shape[1]) * span // (2 * shape[1]) + shot.between(-55, 55)
    down = (2 * rows - shape[0]) * span // (2 * shape[0]) + shot.between(-55, 55)
    tilt, bend = shot.between(-20, 20), body.between(-20, 20) + shot.between(-15, 15)
    x = across + down * tilt // 256 + down * down // 400 * bend // 400
    return x, down - across * tilt // 256 + 320


def _ramp(depth: Field, edge: int) -> Field:
    """0 where depth is negative, rising smoothly to 256 where it is `edge`."""
    t = np.clip(depth * 256 // edge, 0, 256)
    return t * t * (768 - 2 * t) >> 16


def _both(a: Field, b: Field) -> Field:
    return a * b >> 8


def _oval(
    x: Field,
    y: Field,
    centre: tuple[int, int],
    radii: tuple[int, int],
    *,
    edge: int,
    square: bool = False,
) -> Field:
    """An ellipse whose rim fades over `edge` 256ths of its squared radius."""
    across, down = (x - centre[0]) * 256 // radii[0], (y - centre[1]) * 256 // radii[1]
    if square:
        down = np.minimum(down, 0) ** 2 >> 8
    return _ramp(256 - (across * across + down * down >> 8), edge)


def _clouds(x: Field, y: Field, grain: int, rng: RandomStream) -> Field:
    """Smooth noise from -128 to 127: a 32 x 32 lattice, repeated and interpolated."""
    lattice = np.pad(rng.field(32, 32), (0, 1), "wrap").ravel()
    x, y = x * 256 // grain, y * 256 // grain
    at, right, down = (y >> 8 & 31) * 33 + (x >> 8 & 31), _ramp(x & 255, 256), _ramp(y & 255, 256)
    upper, lower = (
        lattice.take(row) * (256 - right) + lattice.take(row + 1) * right for row in (at, at + 33)
    )
    return upper * (256 - down) + lower * down >> 16


def _diaphragm(x: Field, base: int, half_width: int) -> Field:
    """Two domes. The patient's right one, over the liver, is the higher."""
    return (
        base
        + np.where(x < 0, -18, 14).astype(np.int32)
        + (abs(x) - half_width * 2 // 5) ** 2 // 520
    )


def _flesh(x: Field, y: Field, half_width: int, body: RandomStream) -> Field:
    flank = half_width + body.between(55, 100) + np.clip(260 - y, 0, 200) // 2 - abs(x)
    shoulder = y + 135 - abs(x) // 5 + np.clip(170 - abs(x), 0, 100) ** 2 // 45
    return _both(_ramp(flank, 90), _ramp(shoulder, 110))


def _bones(
    x: Field, y: Field, cage: Field, half_width: int, body: RandomStream, shot: RandomStream
) -> Field:
    lateral = abs(x)
    gap, sag = body.between(62, 76) + shot.between(-3, 3), shot.between(330, 520)
    behind = (y + body.between(0, 60) - (lateral - 130) ** 2 // sag + lateral // 12) % gap
    front = (y + shot.between(0, 80) + (lateral - 60) ** 2 // 420) % (gap + 20)
    ribs = _ramp(17 - abs(behind - 30), 9) * body.between(45, 70) + _ramp(
        18 - abs(front - 30), 14
    ) * (np.clip(lateral - 120, 0, 220) // 7)
    cage_wall = _oval(lateral, y, (105, 520), (half_width - 80, 545), edge=26, square=True)
    ribs = _both((ribs >> 8) + (256 - cage) // 5, _both(cage_wall, _ramp(760 - y, 260)))
    collar = body.between(95, 115) + shot.between(-22, 22) - lateral * shot.between(35, 75) // 256
    clavicles = _both(
        _ramp(17 - abs(y - collar), 9), _both(_ramp(lateral - 30, 20), _ramp(400 - lateral, 90))
    )
    spine = _both(_ramp(36 - lateral, 12), 170 + _ramp(abs(y % 46 - 23), 9) // 3)
    return ribs + (clavicles * 85 + spine * 70 >> 8)


def _markings(x: Field, y: Field, body: RandomStream, shot: RandomStream) -> Field:
    """Vessels that fan out from each hilum and thin toward the wall, over a patchy background."""
    across, down = abs(x) - 40, y - body.between(255, 300)
    reach = np.maximum(abs(across), abs(down)) + np.minimum(abs(across), abs(down)) * 3 // 8
    bearing = down * 1024 // (abs(across) + abs(down) + 30) + (x < 0).astype(np.int32) * 1500
    fan = _clouds(bearing + _clouds(x, y, 70, shot) // 2, reach, 110, body)
    vessels = _ramp(34 - abs(fan), 34) * np.clip(430 - reach, 60, 330) // 1200
    patches = _clouds(x, y, 60, body) * body.between(10, 34) + _clouds(x, y, 17, shot) * 16
    return vessels + _ramp(170 - reach, 150) * 90 // 256 + patches // 128


def _lobar(x: Field, y: Field, disease: RandomStream, shot: RandomStream) -> list[Field]:
    """One dense opacity."""
    side = disease.pick((-1, -1, 1))
    centre = (side * disease.between(190, 255), disease.between(170, 450 if side < 0 else 350))
    radii = (disease.between(85, 125) + shot.between(-12, 12), disease.between(75, 120))
    ragged = _clouds(x, y, 60, shot) // 6
    return [_oval(x + ragged, y - ragged, centre, radii, edge=190) * 2]


def _patchy(x: Field, y: Field, disease: RandomStream, shot: RandomStream) -> list[Field]:
    """A faint, mottled opacity along the wall of each lung."""
    mottle = np.clip(170 + 3 * _clouds(x, y, 36, shot) // 2, 20, 300)
    opacities = []
    for side in (-1, 1):
        centre = (side * disease.between(275, 305), disease.between(300, 440))
        radii = (disease.between(85, 115), disease.between(130, 200) + shot.between(-20, 20))
        opacities.append(_both(_oval(x, y, centre, radii, edge=170), mottle))
    return opacities


OPACITIES = {"normal": lambda *_: [], "bacterial": _lobar, "viral": _patchy}


def _box(inside: NDArray[np.bool_]) -> Box | None:
    rows, columns = np.flatnonzero(inside.any(1)).tolist(), np.flatnonzero(inside.any(0)).tolist()
    if not rows:
        return None
    return columns[0], rows[0], columns[-1] + 1 - columns[0], rows[-1] + 1 - rows[0]
