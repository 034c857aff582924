"""One time step of an operator as a list of weighted sums, and when each is worked out."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from numpy.typing import NDArray

from lamb.stencil.operator import Operator, Pairs, Relaxation, Term


class Read(NamedTuple):
    """A term of a sum. Its varying factor is taken `taken_at` from the sum's own site."""

    term: Term
    scaled_by: int = 0  # which of `scales` its weight is multiplied by
    taken_at: tuple[int, int] = (0, 0)


@dataclass
class Sum:
    reads: list[Read]
    # Kept for later sums; a memory's next value; or a field's push over its inertia.
    kind: Literal["scratch", "memory", "push"] = "scratch"
    plane: str = ""  # of the state, for the last two
    gain: Read | None = None  # its weight multiplies the whole
    lead: int = 0  # rows by which it runs ahead of the update
    lag: int = 0  # blocks by which it runs behind along the row
    wanted_at: list[int] = field(default_factory=list)  # rows from the update's
    is_local: bool = False  # only its own block's sums read it

    @property
    def depth(self) -> int:
        """How many of its rows must be kept."""
        return self.lead - min(self.wanted_at, default=self.lead) + 1


ONE, HALF_STEP_SQUARED, OF_MEMORY, RATE, RETAINED = range(5)


def scales(operator: Operator, time_step: float) -> list[float]:
    """The factors that depend on the time step."""
    rate, weight = Relaxation.at(operator.omega, time_step) if operator.loss else (0, 0)
    return [1, time_step**2 / 2, weight, rate, 1 - rate]


def memory_of(strain: str) -> str:
    return f"memory of {strain}"


def step_sums(operator: Operator) -> dict[str, Sum]:
    """In an order in which each needs only earlier ones."""
    sums = {name: Sum([Read(t) for t in terms]) for name, terms in operator.strains.items()}
    for name in operator.lossy:
        reads = [Read(Term(name), RATE), Read(Term(memory_of(name)), RETAINED)]
        sums[f"next {name}"] = Sum(reads, "memory", memory_of(name))

    stress = defaultdict(list)
    instant = {pair: operator.law.get(pair, 0) + loss for pair, loss in operator.loss.items()}
    for name, other, values in _both_ways(operator.law | instant):
        stress[name].append(Read(Term(other, varying=values)))
    for name, other, values in _both_ways(operator.loss):
        stress[name].append(Read(Term(memory_of(other), varying=values), OF_MEMORY))
    for name, terms in reversed(operator.strains.items()):
        sums[f"stress {name}"] = Sum(stress[name])
        for t in terms:
            back = -t.shift[0], -t.shift[1]
            transposed = t._replace(source=f"stress {name}", shift=back)
            stress[t.source].append(Read(transposed, taken_at=back))
    sums |= {f"stress {name}": Sum(stress[name]) for name in operator.fields}

    pushes = {name: Sum([], "push", name) for name in operator.fields}
    for name, other, values in _both_ways(operator.inverse_mass()):
        pushes[name].reads.append(
            Read(Term(f"stress {other}", -1, varying=values), HALF_STEP_SQUARED)
        )
    sums = _folded(sums | {f"next {name}": push for name, push in pushes.items()})
    _schedule(sums)
    return sums


def _both_ways(pairs: Pairs) -> list[tuple[str, str, NDArray]]:
    return [
        (*names, values)
        for (a, b), values in pairs.items()
        for names in sorted({(a, b), (b, a)})
        if values.any()
    ]


def _folded(sums: dict[str, Sum]) -> dict[str, Sum]:
    """A sum that only scales another, which nothing else reads, takes that one's place."""
    uses = Counter(read.term.source for one in sums.values() for read in one.reads)
    for one in list(sums.values()):
        if len(one.reads) == 1 and (term := one.reads[0].term).source in sums:
            inner = sums[term.source]
            if uses[term.source] == 1 and term.shift == (0, 0) and not inner.gain:
                one.gain, one.reads = one.reads[0], sums.pop(term.source).reads
    return sums


def _schedule(sums: dict[str, Sum]) -> None:
    """Each sum runs just far enough ahead of those that read it."""
    readers = defaultdict(list)
    for one in sums.values():
        for read in one.reads:
            readers[read.term.source].append((one, read.term.shift))
    for name, one in reversed(sums.items()):
        rows = [r.lead + shift[1] for r, shift in readers[name] if r.kind != "memory"]
        one.lead = max(rows, default=0)
        for reader, _ in readers[name]:
            if reader.kind == "memory":  # it can take the strain whenever that is ready
                reader.lead = one.lead
        one.wanted_at = rows
    for one in sums.values():
        for term in (read.term for read in one.reads if read.term.source in sums):
            source = sums[term.source]
            is_fresh = one.lead + term.shift[1] == source.lead
            one.lag = max(one.lag, source.lag + (is_fresh and term.shift[0] != 0))
    for name, one in sums.items():
        one.is_local = one.kind == "scratch" and all(
            shift == (0, 0) and (r.lead, r.lag) == (one.lead, one.lag) for r, shift in readers[name]
        )
