"""Section 2.2 of the placement paper: noise alone does not teach a network to bear a shift."""

from functools import partial

import numpy as np

import learn
from learn.scores import Evaluation
from platecore import Recording
from platecore.effects import RigEffects
from platewave.papers.findings import Answers, Table, percent
from platewave.papers.rig import Mismatch, echoes, noisy
from platewave.papers.splitting import undivided
from platewave.papers.stages import Stages
from platewave.study import Study

RATIOS = range(11, 21)  # of signal to noise, in decibels
TEST_SHIFTS = (3e-3, 5e-3)
NETWORKS = {
    "paper's recipe": learn.Network(name="placement-paper", window=(0.06e-3, 0.78e-3)),
    "our default": learn.Network(),
}
_IN_THE_PAPER = {"noise": "100 at 0 mm, wrong at 5 mm", "noise and shifts": "right at 3 and 5 mm"}


def shifted_notch(study: Study, mismatch: Mismatch, stages: Stages) -> Table:
    moved = study.changed(dataset={"shifts": TEST_SHIFTS, "directions": 1})
    simulated = stages.recording("section-simulation", partial(echoes, study))
    rig = stages.recording("section-rig", partial(echoes, moved, mismatch))
    shifts = np.tile(rig.data["shift"].values, len(RATIOS))

    def at_each_ratio(clean: Recording, seed: int) -> list[Recording]:
        return [noisy(clean, RigEffects(white_snr=ratio), seed, ratio) for ratio in RATIOS]

    def tested(network: learn.Network, clean: Recording) -> Evaluation:
        model = learn.train(at_each_ratio(undivided(clean), 0), network, baseline="ignore")
        return model.evaluate(at_each_ratio(rig, 1))

    rows = []
    standard = simulated.selected(simulated.get("shift") == 0)
    for name, network in NETWORKS.items():
        for varied, clean in zip(_IN_THE_PAPER, (standard, simulated), strict=True):
            stage = f"section-{network.name}-{varied.split()[-1]}"
            answers = Answers.staged(stages, stage, partial(tested, network, clean))
            scores = [percent(answers.accuracy(shifts == each)) for each in (0, *TEST_SHIFTS)]
            reported = "" if network.name == "default" else _IN_THE_PAPER[varied]
            rows.append([f"{name}, with {varied}", reported, *scores])
    return Table(
        "section-2.2",
        "A notch that moves (section 2.2)",
        "Accuracy in per cent over ten places, at 11 to 20 dB. Training has the notch at each "
        "place, and with shifts also 2 and 4 mm to either side. The paper's figures here are "
        "from its own simulation.",
        ["Training", "Paper", *(f"Simulated, {1e3 * each:g} mm" for each in (0, *TEST_SHIFTS))],
        rows,
    )
