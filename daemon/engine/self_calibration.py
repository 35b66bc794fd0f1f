"""What the impostor trials among the enrolled speakers make of the policy."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sayso.daemon.engine.policy import Policy
from sayso.models.scoring.centring import Centred
from sayso.models.scoring.phrase import TrialGroup
from sayso.models.scoring.population import Pair, Tail
from sayso.models.world import FREE

# The model's own threshold suits its worst population, and in free speech the others lie up to this far below.
_MOST_LOOSENING_FREE = 1.5


def calibrated(policy: Policy, pairs: Mapping[TrialGroup, Sequence[Pair]]) -> Policy:
    """A group's centres count only with the tail that was measured about them."""
    centred = {group: Centred.of(own) for group, own in pairs.items()}
    tails = {group: tail for group, own in centred.items() if (tail := Tail.fit(own.pairs))}
    tails |= {g: tail._replace(most_loosening=_MOST_LOOSENING_FREE) for g, tail in tails.items() if g.kind == FREE}
    opinion = policy.opinion and policy.opinion.fitted({group: centred[group].pairs for group in tails})
    return replace(policy, tails=tails, centres={group: centred[group].centres for group in tails}, opinion=opinion)
