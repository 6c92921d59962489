"""Ionization constants of common buffers, at 298.15 K and zero ionic strength.

The values are those of Goldberg, Kishore and Lennen, J. Phys. Chem. Ref. Data 31, 231 (2002), taken from
transcriptions. The first pKa of HEPES and of bicine is approximate, and is held constant with temperature.
"""

from typing import NamedTuple


class Step(NamedTuple):
    """The loss of one proton."""

    pka: float
    enthalpy_kj_mol: float = 0.0
    heat_capacity_j_k_mol: float = 0.0


class Buffer(NamedTuple):
    charge: int  # of the fully protonated form
    steps: tuple[Step, ...]


BUFFERS = {
    "acetate": Buffer(0, (Step(4.756, -0.41, -142),)),
    "ammonia": Buffer(1, (Step(9.245, 51.95, 8),)),
    "phosphate": Buffer(0, (Step(2.148, -8.0, -141), Step(7.198, 3.6, -230), Step(12.35, 16.0, -242))),
    "carbonate": Buffer(0, (Step(6.351, 9.15, -371), Step(10.329, 14.7, -249))),
    "citrate": Buffer(0, (Step(3.128, 4.07, -131), Step(4.761, 2.23, -178), Step(6.396, -3.38, -254))),
    "phthalate": Buffer(0, (Step(2.95, -2.7, -91), Step(5.408, -2.17, -295))),
    "borate": Buffer(0, (Step(9.237, 13.8, -240),)),
    "succinate": Buffer(0, (Step(4.207, 3.0, -121), Step(5.636, -0.5, -217))),
    "tartrate": Buffer(0, (Step(3.036, 3.19, -147), Step(4.366, 0.93, -218))),
    "glycine": Buffer(1, (Step(2.351, 4.0, -139), Step(9.78, 44.2, -57))),
    "glycylglycine": Buffer(1, (Step(3.14, 0.11, -128), Step(8.265, 43.4, -16))),
    "tris": Buffer(1, (Step(8.072, 47.45, -59),)),
    "bis-tris": Buffer(1, (Step(6.484, 28.4, 27),)),
    "imidazole": Buffer(1, (Step(6.993, 36.64, -9),)),
    "triethanolamine": Buffer(1, (Step(7.762, 33.6, 50),)),
    "ethanolamine": Buffer(1, (Step(9.498, 50.52, 26),)),
    "diethanolamine": Buffer(1, (Step(8.883, 42.08, 36),)),
    "MES": Buffer(0, (Step(6.27, 14.8, 5),)),
    "ACES": Buffer(0, (Step(6.847, 30.43, -49),)),
    "MOPS": Buffer(0, (Step(7.184, 21.1, 25),)),
    "HEPES": Buffer(1, (Step(3.0), Step(7.564, 20.4, 47))),
    "TES": Buffer(0, (Step(7.55, 32.13, 0),)),
    "tricine": Buffer(1, (Step(2.023, 5.85, -196), Step(8.135, 31.37, -53))),
    "bicine": Buffer(1, (Step(2.0), Step(8.334, 26.34, 0))),
    "TAPS": Buffer(0, (Step(8.44, 40.4, 15),)),
    "CHES": Buffer(0, (Step(9.394, 39.55, 9),)),
    "CAPS": Buffer(0, (Step(10.499, 48.1, 57),)),
}
