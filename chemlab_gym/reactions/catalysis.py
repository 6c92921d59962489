"""A catalytic cycle that turns S into P, with the features of Bures and Larrosa (Nature 613, 689).

A catalyst is a record of which features it has, and of their constants. Its steps and rates follow from that.
"""

from typing import Annotated, Any, NamedTuple

from chemlab_gym.declaration.quantities import Choice, Log, LogNormal
from chemlab_gym.reactions.named import NamedNetwork

# Each option of a feature, with its definition.
CATALYST_FACTS = {
    "monomer": "one catalyst molecule binds S and sets P free",
    "off-cycle dimer": "the same, but the free catalyst also pairs up reversibly, and a pair does nothing",
    "two-catalyst step": "the complex with S gives P only when it meets a second catalyst molecule",
}
ACTIVATION_FACTS = {
    "none": "it is active from the start",
    "on its own": "it becomes active for good, by a first-order step",
    "by S": "it becomes active for good when it meets S, which is not used up",
    "by loss of a ligand": "it becomes active by shedding a ligand, which can bind again",
}
DEACTIVATION_FACTS = {
    "none": "it does not die",
    "on its own": "the free catalyst dies by a first-order step",
    "by P": "the free catalyst dies when it meets P, which is not used up",
    "by S": "the free catalyst dies when it meets S, which is not used up",
    "by a second catalyst": "two free catalyst molecules kill each other",
    "by a poison in S": "the substrate holds a trace of a poison, which is used up as it kills the free catalyst",
    "of catS by P": "the complex dies when it meets P",
    "of catS by S": "the complex dies when it meets more S",
    "of catS by a poison in S": "such a poison kills the complex instead",
}
CATALYSTS, ACTIVATIONS, DEACTIVATIONS = map(tuple, (CATALYST_FACTS, ACTIVATION_FACTS, DEACTIVATION_FACTS))
DIMER, TWO_CATALYSTS = map(CATALYSTS.index, ("off-cycle dimer", "two-catalyst step"))
IS_ACTIVE, WAKES_ALONE = map(ACTIVATIONS.index, ("none", "on its own"))
WAKES_BY_S, LOSES_LIGAND = map(ACTIVATIONS.index, ("by S", "by loss of a ligand"))
DIES_ALONE, BY_P, BY_S = map(DEACTIVATIONS.index, ("on its own", "by P", "by S"))
BY_CATALYST, BY_POISON = map(DEACTIVATIONS.index, ("by a second catalyst", "by a poison in S"))
BOUND_BY_P, BOUND_BY_S = map(DEACTIVATIONS.index, ("of catS by P", "of catS by S"))
BOUND_BY_POISON = DEACTIVATIONS.index("of catS by a poison in S")

# Every feature's constant is relative to a typical run, so that it neither hides nor takes over.
TYPICAL_M, TYPICAL_CATALYST_M = 0.3, 0.003

STEPS = NamedNetwork(
    {
        "binding": "S + cat <=> catS",
        "release": "catS -> P + cat",
        "paired_release": "catS + cat -> P + 2 cat",
        "pairing": "2 cat <=> cat2",
        "inhibition": "cat + P <=> catP",
        "waking": "pre -> cat",
        "waking_by_s": "pre + S -> cat + S",
        "ligand_loss": "pre <=> cat + L",
        "dying": "cat -> dead",
        "dying_by_p": "cat + P -> dead + P",
        "dying_by_s": "cat + S -> dead + S",
        "dying_in_pairs": "2 cat -> 2 dead",
        "poisoning": "cat + poison -> dead",
        "bound_dying_by_p": "catS + P -> dead + S + P",
        "bound_dying_by_s": "catS + S -> dead + 2 S",
        "bound_poisoning": "catS + poison -> dead + S",
    },
    species=["S", "P", "pre", "cat", "catS", "catP", "cat2", "dead", "poison", "L"],
    follow_traces=False,
)

MODEL = f"""mass action, in mol/L and hours. With k = kcat, \
s = {TYPICAL_M}, c = {TYPICAL_CATALYST_M} and r = k * c / (Km + s):
  the cycle is S + cat <=> catS (2 k / Km; k) and catS -> P + cat (k)
  a two-catalyst step is catS + cat -> P + 2 cat (2 k / c) in place of the second, and catS then comes apart at 2 k
  an off-cycle dimer adds 2 cat <=> cat2 (k / Kd; k), and product inhibition adds cat + P <=> catP (k / Ki; k)
  with activation the bottle holds pre: pre -> cat (a r), pre + S -> cat + S (a r / s), or by loss of a ligand \
pre <=> cat + L (2 a r; 8 a r / c)
  cat dies on its own (d r), by meeting P or S, which is not used up (2 d r / s), or as 2 cat -> 2 dead (2 d r / c)
  catS dies by meeting P or S (3 d r / s), and sets its S free
  a poison comes with S, 0.4 d c / s of it, and is used up as it kills (10 r / c)
  conversion = 1 - (S + catS) / substrate_M"""


def _feature(facts: dict[str, str], count: int, label: str) -> Choice:
    return Choice(tuple(facts)[:count], label, facts=tuple(facts.values())[:count])


def catalyst_record(catalysts: int, activations: int, deactivations: int) -> type:
    """With the first so many options of each feature."""
    form = _feature(CATALYST_FACTS, catalysts, "how many catalyst molecules take part")
    waking = _feature(ACTIVATION_FACTS, activations, "how the catalyst in the bottle becomes active")
    dying = _feature(DEACTIVATION_FACTS, deactivations, "how the catalyst dies for good; catS is its complex with S")
    binding = Choice(("no", "yes"), "whether P binds the catalyst reversibly")

    class Hidden(NamedTuple):
        catalyst: Annotated[float, form]
        activation: Annotated[float, waking]
        deactivation: Annotated[float, dying]
        product_inhibition: Annotated[float, binding]
        turnover_per_h: Annotated[float, Log(5, 5000, "turnover frequency kcat", "1/h")]
        km_M: Annotated[float, LogNormal(0.3, 0.5, "Michaelis constant Km", "mol/L")]
        dimer_mM: Annotated[float, LogNormal(1, 0.5, "Kd of the dimer", "mmol/L", when=("catalyst", CATALYSTS[DIMER]))]
        waking_rate: Annotated[
            float, LogNormal(3, 0.4, "a, the pace of activation", when=("activation", *waking.options[1:]))
        ]
        dying_rate: Annotated[
            float, LogNormal(1, 0.4, "d, the pace of deactivation", when=("deactivation", *dying.options[1:]))
        ]
        inhibition_M: Annotated[float, LogNormal(0.15, 0.5, "Ki of P", "mol/L", when=("product_inhibition", "yes"))]

    return Hidden


def rates(hidden: Any) -> Any:
    """In mol/L and hours."""
    k, s, c = hidden.turnover_per_h, TYPICAL_M, TYPICAL_CATALYST_M
    pace = k * c / (hidden.km_M + s)  # of a typical run
    a, waking, d, dying = hidden.waking_rate * pace, hidden.activation, hidden.dying_rate * pace, hidden.deactivation
    paired = hidden.catalyst == TWO_CATALYSTS
    return STEPS.Rates(
        binding=2 * k / hidden.km_M,
        binding_back=2 * k if paired else k,
        release=0.0 if paired else k,
        paired_release=2 * k / c if paired else 0.0,
        pairing=1e3 * k / hidden.dimer_mM if hidden.catalyst == DIMER else 0.0,
        pairing_back=k,
        inhibition=k / hidden.inhibition_M if hidden.product_inhibition else 0.0,
        inhibition_back=k,
        waking=a if waking == WAKES_ALONE else 0.0,
        waking_by_s=a / s if waking == WAKES_BY_S else 0.0,
        ligand_loss=2 * a if waking == LOSES_LIGAND else 0.0,
        ligand_loss_back=8 * a / c if waking == LOSES_LIGAND else 0.0,
        dying=d if dying == DIES_ALONE else 0.0,
        dying_by_p=2 * d / s if dying == BY_P else 0.0,
        dying_by_s=2 * d / s if dying == BY_S else 0.0,
        dying_in_pairs=2 * d / c if dying == BY_CATALYST else 0.0,
        poisoning=10 * pace / c if dying == BY_POISON else 0.0,
        bound_dying_by_p=3 * d / s if dying == BOUND_BY_P else 0.0,
        bound_dying_by_s=3 * d / s if dying == BOUND_BY_S else 0.0,
        bound_poisoning=10 * pace / c if dying == BOUND_BY_POISON else 0.0,
    )


def charge(hidden: Any, run: Any) -> Any:
    """For a run with `substrate_M`, `product_M` and `catalyst_mM`."""
    poisoned = hidden.deactivation == BY_POISON or hidden.deactivation == BOUND_BY_POISON
    poison = 0.4 * hidden.dying_rate * TYPICAL_CATALYST_M * run.substrate_M / TYPICAL_M if poisoned else 0.0
    flask, catalyst = STEPS.Amounts(S=run.substrate_M, P=run.product_M, poison=poison), run.catalyst_mM / 1e3
    return flask._replace(cat=catalyst) if hidden.activation == IS_ACTIVE else flask._replace(pre=catalyst)
